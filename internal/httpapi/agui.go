package httpapi

import (
	"errors"
	"net/http"

	"github.com/skein/skein/internal/httpapi/agui"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// PathAGUI serves an agent over the AG-UI protocol.
const PathAGUI = Prefix + "agents/{name}/ag-ui"

func serveAGUI(w http.ResponseWriter, r *http.Request, s *service.Service) error {
	session, err := authenticate(r, s, bearerKey(r))
	if err != nil {
		return err
	}
	body, release, err := readBody(w, r, s)
	if err != nil {
		return err
	}
	defer release() // the run keeps its input
	run, err := agui.Start(r.Context(), s, session.caller, r.PathValue("name"), body)
	if _, inResume := errors.AsType[agui.ResumeError](err); inResume {
		openEvents(w, appendData(appendData(nil, run.Started()), agui.Failed(err)))
		return nil
	}
	if err != nil {
		return err
	}
	reader, err := run.OpenStream(r.Context())
	if err != nil {
		return err
	}
	defer reader.Close()
	to := openEvents(w, appendData(nil, run.Started()))
	err = relay(r.Context(), to, session, reader, protocol.StreamPage{}, func(b []byte, event protocol.StreamEvent) ([]byte, bool) {
		translated, done := run.Translate(event)
		for _, event := range translated {
			b = appendData(b, event)
		}
		return b, done
	})
	if err != nil {
		_ = to.write(appendData(nil, agui.Failed(err))) // the client may have gone
	}
	return nil
}
