package store

import "github.com/skein/skein/protocol"

// announce publishes what is already on disk to live subscribers. Delivery is not guaranteed.
func (s *Store) announce(subject string, data []byte) {
	if err := s.nc.Publish(subject, data); err != nil {
		s.logger.Debug("live subscribers miss a message", "subject", subject, "error", err)
	}
}

func (s *Store) announceEvents(w *spanWriter, f frame) {
	if subject := protocol.EventsPrefix + string(f.section(sectionThread)); s.options.Heard == nil || s.options.Heard(subject) {
		for part := range w.join([]frame{f}) {
			s.announce(subject, w.array(part))
		}
	}
}

func (s *Store) announceResults(f frame) {
	for result := range lines(f.section(sectionResults)) {
		s.announce(protocol.ResultsPrefix+string(f.section(sectionThread)), result)
	}
}
