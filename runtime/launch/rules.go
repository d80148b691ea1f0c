package launch

import (
	"fmt"
	"strings"

	"larb/internal/problem"
	"larb/policy/permission"
	"larb/runtime/workspace"
)

func (r Request) denyRules() (deny []permission.Rule, err error) {
	for _, text := range r.Config.Permissions.Deny {
		rule, err := permission.ParseRule(text, "permissions.deny")
		if err != nil {
			return nil, err
		}
		deny = append(deny, rule)
	}
	return deny, nil
}

// obeyRules refuses a command that a deny rule names, and narrows what the sandbox sees.
func (r Request) obeyRules(wanted *workspace.Request) error {
	deny, err := r.denyRules()
	if err != nil {
		return err
	}
	for _, rule := range deny {
		if glob, ok := rule.Glob(permission.Read); ok {
			wanted.Withhold = append(wanted.Withhold, r.expandHome(glob))
		}
		if glob, ok := rule.Glob(permission.Write); ok {
			wanted.Protect = append(wanted.Protect, r.expandHome(glob))
		}
	}
	rule, part, err := permission.Forbids(deny, r.Command)
	if err != nil {
		return fmt.Errorf("%w: deny rules are in force, and %w", ErrRefused, err)
	}
	if rule != nil {
		return problem.With(fmt.Errorf("%w: `%s` is denied by the rule %s", ErrRefused, part, rule.Text),
			"see where the rule is written with: larb config show")
	}
	return nil
}

func (r Request) expandHome(glob string) string {
	if glob == "~" || strings.HasPrefix(glob, "~/") {
		return permission.EscapeGlob(r.Own.Home) + glob[1:]
	}
	return glob
}
