package service

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/protocol"
)

// The service is nil, so an operation that got past the check would panic.
func TestEveryOperationRefusesOtherRoles(t *testing.T) {
	for _, operation := range Operations() {
		for _, role := range []protocol.Role{"", "root", protocol.RoleTool, protocol.RoleClient, protocol.RoleApprover} {
			if operation.Allows(role) {
				continue
			}
			body := []byte(`{}`)
			if operation.Request == Run.Request {
				body = []byte("a goal")
			}
			_, err := operation.Serve(t.Context(), nil, Caller{Role: role}, body)
			if denied, ok := errors.AsType[Denied](err); !ok || !operation.Allows(denied.Needs) || !errors.Is(err, protocol.ErrForbidden) {
				t.Errorf("%s as %q: %v", operation.Subject, role, err)
			}
		}
	}
}

// NATS grants skein.admin.> by one wildcard, so the subject and the roles must agree.
func TestSubjectsFitRolesAndAreDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/nats-api.md")
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, operation := range Operations() {
		subject := operation.Subject
		if strings.HasPrefix(subject, protocol.AdminPrefix) != slices.Equal(operation.Roles, admins) {
			t.Errorf("%s is for %v", subject, operation.Roles)
		}
		if seen[subject] {
			t.Errorf("%s has two rows", subject)
		}
		seen[subject] = true
		if name := strings.SplitN(subject, ".", 3)[2]; !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("%s is not in docs/nats-api.md", subject)
		}
	}
}

func TestAdmitBoundsRequestsAndBytes(t *testing.T) {
	s := New(Config{MaxThreads: 1})
	release, err := s.Admit(mostRequestBytes)
	if _, over := s.Admit(1); err != nil || !errors.Is(over, protocol.ErrBusy) {
		t.Fatalf("at the limit of bytes: %v; past it: %v", err, over)
	}
	release()
	for i := range leastRequests + 1 {
		if _, err := s.Admit(1); errors.Is(err, protocol.ErrBusy) != (i == leastRequests) {
			t.Fatalf("request %d: %v", i+1, err)
		}
	}
}
