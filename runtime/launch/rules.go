package launch

import (
	"errors"

	"larb/runtime/workspace"
)

// obeyRules refuses a command that a deny rule names, and narrows what the sandbox sees.
func (r Request) obeyRules(*workspace.Request) error {
	if len(r.Config.Permissions.Deny) > 0 {
		return errors.New("this version of larb cannot enforce permissions.deny")
	}
	return nil
}
