package httpapi

import (
	"net/http"
	"slices"

	"github.com/skein/skein/protocol"
)

// crossOrigin lets the pages of listed origins read the reply, and answers a browser's preflight request.
// Cookies count for nothing here, so no other page can make a request that has any authority.
func (h *Handler) crossOrigin(w http.ResponseWriter, r *http.Request) (answered bool) {
	origin, header := r.Header.Get("Origin"), w.Header()
	if origin == "" {
		return false
	}
	listed := slices.ContainsFunc(h.origins(), func(allowed string) bool { return allowed == origin || allowed == "*" })
	if header.Set("Vary", "Origin"); listed {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Expose-Headers", "Retry-After")
	}
	switch {
	case r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "":
		return false
	case listed:
		header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		header.Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	default:
		refuse(w, protocol.ErrForbidden.Errorf("pages from %.200q may not call this API; add that origin to cors_origins in skein.toml", origin))
	}
	return true
}
