package console

import (
	"net/http"

	"github.com/skein/skein/client"
	"github.com/skein/skein/natsconf"
)

type nodesPage struct {
	frame
	client.Status
	Healthy bool
	// Links are those of the roles below the visitor's.
	Links        map[natsconf.Role]string
	MetricsToken string
}

func (v *visit) nodes() error {
	status, err := v.Client.Status(v.ctx)
	if err != nil {
		return err
	}
	page := nodesPage{v.frame("nodes", "Nodes"), status, v.checkHealth() == nil, map[natsconf.Role]string{}, MetricsToken(v.Token)}
	page.Calm = true
	for role, seat := range v.Seats {
		if !covers(role, v.role) {
			page.Links[role] = Link(v.Address, seat.Token)
		}
	}
	return render(v, http.StatusOK, "nodes", page)
}
