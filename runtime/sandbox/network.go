package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"larb/internal/wire"
	"larb/runtime/guest"
)

// Network says how connections in a sandbox can be led to larb. With neither
// field set, larb can only listen on loopback addresses in there.
type Network struct {
	// Redirect is the loopback port to which the kernel sends every IPv4 TCP
	// connection that is meant for another machine.
	Redirect uint16
	// HostListener is set for a sandbox that shares the host's network. It listens
	// on the one port that the sandbox may connect to.
	HostListener *os.File
}

// Listen opens a "tcp" or "udp" socket in the sandbox's network, for larb to serve.
func (s *Sandbox) Listen(ctx context.Context, network string, address netip.AddrPort) (*os.File, error) {
	if listener := s.Network.HostListener; listener != nil {
		if network != "tcp" || address.Port() != 0 {
			return nil, fmt.Errorf("cannot listen on %s: the sandbox has no network of its own", address)
		}
		s.Network.HostListener = nil
		return listener, nil
	}
	if network == "udp" {
		return s.socket(ctx, guest.Socket{Kind: guest.ListenUDP, Address: address}, unix.IPPROTO_UDP)
	}
	return s.socket(ctx, guest.Socket{Kind: guest.ListenTCP, Address: address}, unix.IPPROTO_TCP)
}

// Dial connects to a port on the sandbox's loopback.
func (s *Sandbox) Dial(ctx context.Context, port uint16) (*os.File, error) {
	address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
	return s.socket(ctx, guest.Socket{Kind: guest.Connect, Address: address}, unix.IPPROTO_TCP)
}

func (s *Sandbox) socket(ctx context.Context, request guest.Socket, protocol int) (*os.File, error) {
	c, files, err := s.call(ctx, guest.Request{Socket: &request})
	if err != nil {
		return nil, err
	}
	s.forget(c)
	if len(files) == 1 {
		if got, err := unix.GetsockoptInt(wire.FD(files[0]), unix.SOL_SOCKET, unix.SO_PROTOCOL); err == nil && got == protocol {
			return files[0], nil
		}
	}
	wire.CloseAll(files)
	return nil, errWrongFiles
}

var errWrongFiles = errors.New("the guest answered with the wrong kind of descriptors")
