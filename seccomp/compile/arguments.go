//go:build libseccomp && cgo

package main

import (
	"math"
	"strings"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"larb/seccomp"
)

// A rule matches a call when all its conditions hold.
type rule struct {
	call string
	when []libseccomp.ScmpCondition
}

func on(call string, when ...libseccomp.ScmpCondition) rule { return rule{call, when} }

func always(calls string) []rule {
	var rules []rule
	for call := range strings.FieldsSeq(calls) {
		rules = append(rules, on(call))
	}
	return rules
}

// masked holds when argument&mask == value.
func masked(argument uint, mask, value uint64) libseccomp.ScmpCondition {
	return libseccomp.ScmpCondition{Argument: argument, Op: libseccomp.CompareMaskedEqual, Operand1: mask, Operand2: value}
}

// is compares an argument that the kernel truncates to 32 bits. Comparing all
// 64 would let a caller slip past a refusal by setting a high bit.
func is(argument uint, value uint64) libseccomp.ScmpCondition {
	return masked(argument, math.MaxUint32, value)
}

// socketType ignores SOCK_CLOEXEC and SOCK_NONBLOCK, as the kernel's SOCK_TYPE_MASK does.
func socketType(kind uint64) libseccomp.ScmpCondition { return masked(1, 0xf, kind) }

const namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// From linux/personality.h. Debuggers and sanitizers turn address randomisation off.
const (
	perLinux32       = 0x0008
	uname26          = 0x0020000
	addrNoRandomize  = 0x0040000
	queryPersonality = math.MaxUint32
)

// forbidden lists the arguments with which an otherwise allowed call is refused.
func forbidden(p seccomp.Profile) []rule {
	// Both can type into a terminal.
	rules := []rule{on("ioctl", is(1, unix.TIOCSTI)), on("ioctl", is(1, unix.TIOCLINUX))}
	if p == seccomp.HostProxy {
		// TCP Fast Open connects without connect(2), the call that Landlock's port rules check.
		const fastOpen = unix.MSG_FASTOPEN
		rules = append(rules,
			on("sendto", masked(3, fastOpen, fastOpen)),
			on("sendmsg", masked(2, fastOpen, fastOpen)),
			on("sendmmsg", masked(3, fastOpen, fastOpen)))
	}
	return rules
}

// permitted lists the arguments with which one of conditionalCalls is allowed.
func permitted(p seccomp.Profile) []rule {
	return append(sockets(p),
		// In clone, CLONE_NEWTIME's bit is part of the exit signal.
		on("clone", masked(0, namespaceFlags, 0)),
		on("unshare", masked(0, namespaceFlags|unix.CLONE_NEWTIME, 0)),
		on("personality", masked(0, math.MaxUint32&^(perLinux32|uname26|addrNoRandomize), 0)),
		on("personality", is(0, queryPersonality)))
}

func sockets(p seccomp.Profile) []rule {
	switch p {
	case seccomp.Default, seccomp.Debug:
		rules := append(localSockets(), ipSockets(unix.SOCK_STREAM, unix.IPPROTO_TCP)...)
		return append(rules, ipSockets(unix.SOCK_DGRAM, unix.IPPROTO_UDP, unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6)...)
	case seccomp.Strict:
		return localSockets()
	case seccomp.Host:
		return connectedPairs()
	case seccomp.HostProxy:
		return append(connectedPairs(), ipSockets(unix.SOCK_STREAM, unix.IPPROTO_TCP)...)
	}
	return nil
}

// localSockets are Unix sockets and the netlink protocols behind getifaddrs, ss and libudev.
func localSockets() []rule {
	rules := []rule{on("socket", is(0, unix.AF_UNIX)), on("socketpair", is(0, unix.AF_UNIX))}
	for _, protocol := range []uint64{unix.NETLINK_ROUTE, unix.NETLINK_SOCK_DIAG, unix.NETLINK_KOBJECT_UEVENT} {
		rules = append(rules, on("socket", is(0, unix.AF_NETLINK), is(2, protocol)))
	}
	return rules
}

// connectedPairs leaves out datagram pairs, which can send to any named socket.
func connectedPairs() []rule {
	return []rule{
		on("socketpair", is(0, unix.AF_UNIX), socketType(unix.SOCK_STREAM)),
		on("socketpair", is(0, unix.AF_UNIX), socketType(unix.SOCK_SEQPACKET)),
	}
}

// ipSockets allows one type with its default protocol and those given. Others
// (SCTP, MPTCP, SMC) load rarely used kernel code that Landlock does not cover.
func ipSockets(kind uint64, protocols ...uint64) []rule {
	var rules []rule
	for _, family := range []uint64{unix.AF_INET, unix.AF_INET6} {
		for _, protocol := range append([]uint64{0}, protocols...) {
			rules = append(rules, on("socket", is(0, family), socketType(kind), is(2, protocol)))
		}
	}
	return rules
}
