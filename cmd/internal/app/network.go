package app

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"larb/internal/text"
	"larb/netproxy"
	"larb/netproxy/presets"
	"larb/policy/config"
	"larb/policy/hosts"
)

func networkFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("allow", "let it reach `HOST[:PORT]`, *.DOMAIN, or "+strings.Join(hosts.Presets(), ", ")),
		listFlag("allow-private", "let allowed hosts lie in the private or loopback range `CIDR`"),
		SwitchFlag("ask", "ask on the terminal about each host that is not allowed"),
		listFlag("secret", "let it use the variable with that host, and never see its value: `NAME@HOST[:PORT]`"),
		listFlag("publish", "reach a server inside from this machine's loopback: `[HOSTPORT:]PORT`"),
		listFlag("host-port", "let it reach `PORT` of this machine's loopback"),
		&cli.StringFlag{Name: "network", Usage: "`none|allowlist`; none overrides every setting and grant"},
	}
}

func applyNetworkFlags(c *cli.Context, n *config.Network) error {
	if c.IsSet("allow") || c.IsSet("secret") || c.Bool("ask") {
		n.Mode = "allowlist"
	}
	if err := ParseFlag(c, "network", &n.Mode, Like("network.mode", AsIs)); err != nil {
		return err
	}
	if c.IsSet("ask") {
		n.Ask = c.Bool("ask")
	}
	var ports []string
	for _, flag := range []struct {
		name, key string
		list      *[]string
	}{
		{"allow", "network.allow", &n.Allow}, {"allow-private", "network.private", &n.Private},
		{"publish", "network.publish", &n.Publish}, {"host-port", "network.host_ports", &ports},
		{"secret", "network.secrets", &n.Secrets},
	} {
		for _, value := range c.StringSlice(flag.name) {
			if addr, err := netip.ParseAddr(value); err == nil && flag.name == "allow-private" {
				value = netip.PrefixFrom(addr, addr.BitLen()).String()
			}
			if err := config.Check(flag.key, value); err != nil {
				return Misuse(c, fmt.Errorf("--%s %s %w", flag.name, text.Word(value), err))
			}
			*flag.list = append(*flag.list, value)
		}
	}
	for _, port := range ports {
		number, _ := strconv.Atoi(port) // checked above
		n.HostPorts = append(n.HostPorts, number)
	}
	if c.String("network") == "none" {
		n.Publish, n.HostPorts = nil, nil
	}
	return nil
}

// HostAsker asks about a host while the terminal is borrowed. It is nil if nobody is there to answer.
func HostAsker(borrow func(context.Context, func(context.Context))) func(context.Context, hosts.Target) netproxy.Answer {
	ask := OpenPrompter()
	if ask == nil {
		return nil
	}
	return func(ctx context.Context, t hosts.Target) (answer netproxy.Answer) {
		borrow(ctx, func(ctx context.Context) {
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
			defer stop()
			ask.DiscardTyped()
			fmt.Fprintf(ask.Out, "\n%s the command wants to connect to %s\n", Paint(ask.Out, Bold, "larb:"), t)
			choice := ask.ChooseUntil(ctx, "Allow it? [o]nce, for this [s]ession, [a]lways in this project, or [D]eny:", "once", "session", "always", "deny", "no")
			answer = map[string]netproxy.Answer{"once": netproxy.Once, "session": netproxy.Session, "always": netproxy.Always}[choice]
		})
		return answer
	}
}

// printFlows names what was blocked or did not answer.
func printFlows(flows netproxy.Summary) {
	const shown = 20
	flows = flows.Since(nil)
	for _, flow := range flows[:min(len(flows), shown)] {
		lines := flow.Lines()
		Say(lines[0], lines[1:]...)
	}
	if len(flows) > shown {
		Say(fmt.Sprintf("and %d more; see larb audit", len(flows)-shown))
	}
}

// describeNetwork is the trust prompt's row. It looks only at the names of files.
func describeNetwork(project string, n config.Network) []string {
	lines := []string{"none"}
	if n.Mode != "none" && len(n.Allow) > 0 {
		lines[0] = "only " + strings.Join(n.Allow, ", ")
	}
	if len(n.HostPorts) > 0 {
		lines = append(lines, fmt.Sprint("from your settings: this machine's ports ", n.HostPorts))
	}
	suggested := slices.DeleteFunc(presets.Suggest(func(name string) bool {
		_, err := os.Lstat(filepath.Join(project, name))
		return err == nil
	}), func(preset string) bool { return slices.Contains(n.Allow, preset) })
	if len(suggested) > 0 {
		lines = append(lines, "to fetch its dependencies, run with --allow "+strings.Join(suggested, " --allow "))
	}
	return lines
}
