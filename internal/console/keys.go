package console

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

type keysPage struct {
	frame
	Keys  []protocol.Key
	Roles []protocol.Role
	// Created is the key that the visitor has just made. Form and Problem are set if that was refused.
	Created *protocol.CreatedKey
	Form    url.Values
	Problem string
}

func (v *visit) listKeys() error { return v.showKeys(http.StatusOK, keysPage{}) }

func (v *visit) showKeys(status int, page keysPage) error {
	list, err := call(v.ctx, v.backend, service.Keys, service.Nothing{})
	if err != nil && page.Created == nil { // a new key can be shown only now
		return err
	}
	page.frame, page.Keys, page.Roles = v.frame("Keys", "Keys"), list.Keys, append(Roles(), protocol.RoleTool)
	page.Slow = true
	return render(v, status, "keys", page)
}

// createKey answers with the page itself, so that the secret is in no address.
func (v *visit) createKey() error {
	request := protocol.KeyRequest{Name: v.word("name"), Role: protocol.Role(v.word("role")), Owner: v.word("owner")}
	if agents := v.word("agents"); agents != "" {
		request.Agents = strings.Fields(strings.ReplaceAll(agents, ",", " "))
	}
	created, err := service.CreateKey.Call(v.ctx, v.service, v.caller, request)
	if err != nil {
		return v.showKeys(statusOf(err), keysPage{Form: v.r.PostForm, Problem: err.Error()})
	}
	return v.showKeys(http.StatusOK, keysPage{Created: &created})
}

func (v *visit) revokeKey() error {
	if _, err := service.RevokeKey.Call(v.ctx, v.service, v.caller, protocol.KeyName{Name: v.word("name")}); err != nil {
		return err
	}
	return v.redirect("/keys")
}
