package netproxy

import (
	"net"

	"larb/policy/hosts"
)

func (e *Egress) injects(hosts.Target) bool { return false }

func (e *Egress) openTLS(c *client, _ hosts.Target) (net.Conn, string) { return c, "http" }
