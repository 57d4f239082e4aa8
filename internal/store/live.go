package store

import "github.com/skein/skein/protocol"

// tell publishes what is on disk to live subscribers. One who must miss nothing reads what is stored.
func (s *Store) tell(subject string, data []byte) {
	if err := s.nc.Publish(subject, data); err != nil {
		s.logger.Debug("live subscribers miss a message", "subject", subject, "error", err)
	}
}

func (s *Store) tellEvents(w *spanWriter, f frame) {
	if subject := protocol.EventsPrefix + string(f.section(sectionThread)); s.heard == nil || s.heard(subject) {
		for part := range w.join([]frame{f}) {
			s.tell(subject, w.array(part))
		}
	}
}

func (s *Store) tellResults(f frame) {
	for result := range lines(f.section(sectionResults)) {
		s.tell(protocol.ResultsPrefix+string(f.section(sectionThread)), result)
	}
}
