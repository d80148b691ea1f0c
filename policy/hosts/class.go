package hosts

import (
	"net/netip"
	"slices"
	"sync"
)

// Class says what kind of place an address is, in words for a message.
type Class string

// The classes. Only Public is reached without a private range that covers it.
const (
	Public    Class = "public"
	Loopback  Class = "loopback"
	Private   Class = "private"
	LinkLocal Class = "link-local"
	Shared    Class = "carrier-grade NAT"
	Multicast Class = "multicast"
	Embedded  Class = "IPv4-in-IPv6"
	Reserved  Class = "reserved"
	Own       Class = "this machine's own"
)

type classRange struct {
	netip.Prefix
	class Class
}

// ranges are from IANA's registries of special-purpose addresses. The first match counts.
var ranges = sync.OnceValue(func() (all []classRange) {
	add := func(class Class, prefixes ...string) {
		for _, p := range prefixes {
			all = append(all, classRange{netip.MustParsePrefix(p), class})
		}
	}
	add(Loopback, "127.0.0.0/8", "0.0.0.0/8", "::1/128", "::/128")
	add(Private, "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fec0::/10")
	// 168.63.129.16 is Azure's platform address, which only looks public.
	add(LinkLocal, "169.254.0.0/16", "fe80::/10", "168.63.129.16/32")
	add(Shared, "100.64.0.0/10")
	add(Multicast, "224.0.0.0/4", "ff00::/8")
	add(Embedded, "::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96", "64:ff9b:1::/48", "2002::/16", "2001::/32")
	add(Reserved, "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4")
	add(Public, "0.0.0.0/0", "2000::/3")
	return all
})

// Classify returns the class of addr on a machine with the addresses own.
func Classify(addr netip.Addr, own []netip.Addr) Class {
	for _, r := range ranges() {
		switch {
		case !r.Contains(addr):
		case r.class == Public && slices.Contains(own, addr):
			return Own
		default:
			return r.class
		}
	}
	return Reserved
}
