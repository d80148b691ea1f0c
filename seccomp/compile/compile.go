//go:build libseccomp && cgo

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"larb/seccomp"
)

type architecture struct {
	name    string // GOARCH
	token   libseccomp.ScmpArch
	allowed []uint32 // calls that only it has and that libseccomp may not know
}

var architectures = []architecture{
	{"amd64", libseccomp.ArchAMD64, []uint32{amd64Uretprobe, amd64Uprobe}},
	{"arm64", libseccomp.ArchARM64, nil},
}

type program []unix.SockFilter

const (
	retRefused = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	retUnknown = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)

	opLoad   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	opEqual  = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	opJump   = unix.BPF_JMP | unix.BPF_JA
	opReturn = unix.BPF_RET | unix.BPF_K
)

// compile builds one filter as a row of stages, of which the first to match
// decides. Rules within one libseccomp filter have no order, so a single one
// cannot say "ioctl, except" or "these sockets, else EPERM" beside a default of ENOSYS.
func compile(p seccomp.Profile, a architecture) (program, error) {
	allowed, refused := always(allowedCalls), always(refusedCalls+" "+conditionalCalls)
	allowedNew, refusedNew := slices.Concat(allowedNumbers, a.allowed), refusedNumbers
	if p == seccomp.Debug {
		allowed, allowedNew = append(allowed, always(debugCalls)...), append(allowedNew, debugNumbers...)
	} else {
		refused, refusedNew = append(refused, always(debugCalls)...), slices.Concat(refusedNew, debugNumbers)
	}

	refuse := libseccomp.ActErrno.SetReturnCode(int16(unix.EPERM))
	exceptions, err1 := byName(a, forbidden(p), refuse)
	allowList, err2 := byName(a, append(allowed, permitted(p)...), libseccomp.ActAllow)
	known, err3 := byName(a, refused, refuse)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	return slices.Concat(
		exceptions, // like every stage by name, it first kills a call through another ABI
		allowList,
		byNumber(allowedNew, unix.SECCOMP_RET_ALLOW),
		known,
		byNumber(refusedNew, retRefused),
		program{{Code: opReturn, K: retUnknown}},
	), nil
}

// byName is a stage that answers the rules with action and falls through otherwise.
func byName(a architecture, rules []rule, action libseccomp.ScmpAction) (program, error) {
	filter, err := libseccomp.NewFilter(libseccomp.ActErrno.SetReturnCode(int16(unix.ENOSYS)))
	if err != nil {
		return nil, err
	}
	defer filter.Release()
	const binaryTree = 2
	if err := errors.Join(
		filter.RemoveArch(libseccomp.ArchNative),
		filter.AddArch(a.token),
		filter.SetBadArchAction(libseccomp.ActKillProcess),
		filter.SetOptimize(binaryTree),
	); err != nil {
		return nil, err
	}
	for _, r := range rules {
		if err := add(filter, a, r, action); err != nil {
			return nil, fmt.Errorf("%s: %w", r.call, err)
		}
	}
	stage, err := export(filter)
	for i, in := range stage {
		if in.Code == opReturn && in.K == retUnknown {
			stage[i] = unix.SockFilter{Code: opJump, K: uint32(len(stage) - i - 1)}
		}
	}
	return stage, err
}

func add(filter *libseccomp.ScmpFilter, a architecture, r rule, action libseccomp.ScmpAction) error {
	// A negative number stands for a call that only other architectures have.
	if number, err := libseccomp.GetSyscallFromNameByArch(r.call, a.token); err != nil || number < 0 {
		return err
	}
	// Rules take this machine's number, which libseccomp translates.
	native, err := libseccomp.GetSyscallFromName(r.call)
	if err != nil {
		return err
	}
	return filter.AddRuleConditionalExact(native, action, r.when)
}

// byNumber is a stage that answers the calls with result and falls through
// otherwise. An earlier stage must have checked the ABI.
func byNumber(numbers []uint32, result uint32) program {
	stage := program{{Code: opLoad, K: 0}} // seccomp_data.nr
	for i, number := range numbers {
		stage = append(stage, unix.SockFilter{Code: opEqual, K: number, Jt: uint8(len(numbers) - i)})
	}
	return append(stage, unix.SockFilter{Code: opJump, K: 1}, unix.SockFilter{Code: opReturn, K: result})
}

// export goes through a file because ExportBPFMem needs libseccomp 2.6.
func export(filter *libseccomp.ScmpFilter) (program, error) {
	file, err := os.CreateTemp("", "larb-bpf")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := filter.ExportBPF(file); err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()))
	}
	prog, err := readProgram(file.Name())
	return prog, errors.Join(err, os.Remove(file.Name()))
}

func readProgram(path string) (program, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	prog := make(program, len(data)/unix.SizeofSockFilter)
	_, err = binary.Decode(data, binary.LittleEndian, prog)
	return prog, err
}
