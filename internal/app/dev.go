package app

import (
	"fmt"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/policy"
)

// DenyDev returns why a caller may not use the developer tools or the project's files, or nil if they may.
func (a *App) DenyDev(s *gateway.Session) *policy.Denial {
	switch m := s.Manifest(); {
	case !a.opts.Dev:
		return &policy.Denial{Reason: policy.Closed, Detail: "developer tools exist only on stdio"}
	case !m.Dev.Enabled:
		return &policy.Denial{Reason: policy.Closed, Detail: "dev.enabled is false"}
	case s.Caller().ReadOnly:
		return policy.DenyWrite()
	case !s.Caller().IsAdmin(m):
		return &policy.Denial{Reason: policy.Admin, Detail: fmt.Sprintf("developer tools need the program %q", m.Settings.AdminProgram)}
	}
	return nil
}
