package console

import (
	"net/http"
	"slices"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

type nodesPage struct {
	frame
	protocol.Status
	Healthy bool
	// Links are for the roles below the visitor's. They stop working when the visitor signs out.
	Links map[protocol.Role]string
}

func (v *visit) nodes() error {
	status, err := call(v.ctx, v.backend, service.Status, service.Nothing{})
	if err != nil {
		return err
	}
	page := nodesPage{v.frame("nodes", "Nodes"), status, v.checkHealth() == nil, map[protocol.Role]string{}}
	page.Slow = true
	for _, role := range Roles()[:slices.Index(Roles(), v.caller.Role)] {
		page.Links[role] = v.keys[role].link(v.Address, LinkTime, v.session)
	}
	return render(v, http.StatusOK, "nodes", page)
}
