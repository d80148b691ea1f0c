package custom

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// profile is Docker's format: the OCI one, with rules that depend on the machine.
type profile struct {
	specs.LinuxSeccomp
	ArchMap []struct {
		Architecture     specs.Arch   `json:"architecture"`
		SubArchitectures []specs.Arch `json:"subArchitectures"`
	} `json:"archMap"`
	Syscalls []rule `json:"syscalls"`
	// Podman's profiles name each errno beside its number.
	DefaultErrno string `json:"defaultErrno"`
}

type rule struct {
	specs.LinuxSyscall
	Name     string    `json:"name"`
	Comment  string    `json:"comment"`
	Errno    string    `json:"errno"`
	Includes condition `json:"includes"`
	Excludes condition `json:"excludes"`
}

type condition struct {
	Arches    []string `json:"arches"`
	Caps      []string `json:"caps"`
	MinKernel string   `json:"minKernel"`
}

type machine struct {
	arch   string // GOARCH, which is also how conditions spell it
	kernel version
}

type version struct{ major, minor uint }

func parseVersion(s string) (version, error) {
	var v version
	if _, err := fmt.Sscanf(s, "%d.%d", &v.major, &v.minor); err != nil {
		return v, fmt.Errorf("kernel version %q is not like 5.10", s)
	}
	return v, nil
}

func (v version) atLeast(s string) (bool, error) {
	least, err := parseVersion(s)
	return v.major > least.major || v.major == least.major && v.minor >= least.minor, err
}

// convert names no architectures, which leaves only the native one: the built-in
// profile underneath kills a call through any other, so their rules would only
// cost time to compile at each start.
func (p profile) convert(m machine) (*specs.LinuxSeccomp, error) {
	if p.ListenerPath != "" || p.ListenerMetadata != "" {
		return nil, errors.New("a listener is refused: it would hand the sandbox's calls to a process outside")
	}
	if len(p.Architectures) > 0 && len(p.ArchMap) > 0 {
		return nil, errors.New("both architectures and archMap are set")
	}
	if err := checkAction(p.DefaultAction, p.DefaultErrnoRet, p.DefaultErrno); err != nil {
		return nil, fmt.Errorf("defaultAction: %w", err)
	}
	for _, flag := range p.Flags {
		if flag != specs.LinuxSeccompFlagLog && flag != specs.LinuxSeccompFlagSpecAllow && flag != "SECCOMP_FILTER_FLAG_TSYNC" {
			return nil, fmt.Errorf("unsupported flag %q", flag)
		}
	}
	spec := &specs.LinuxSeccomp{DefaultAction: p.DefaultAction, DefaultErrnoRet: p.DefaultErrnoRet, Flags: p.Flags}
	for i, r := range p.Syscalls {
		applies, err := r.applies(m)
		if err == nil {
			err = r.check()
		}
		if err != nil {
			return nil, fmt.Errorf("syscalls[%d]: %w", i, err)
		}
		if r.Name != "" {
			r.Names = []string{r.Name}
		}
		if applies {
			spec.Syscalls = append(spec.Syscalls, r.LinuxSyscall)
		}
	}
	return spec, nil
}

// applies reports whether all of Includes holds and none of Excludes. The process
// has no capabilities, so a condition on one never holds.
func (r rule) applies(m machine) (bool, error) {
	included := len(r.Includes.Caps) == 0 && (len(r.Includes.Arches) == 0 || slices.Contains(r.Includes.Arches, m.arch))
	excluded := slices.Contains(r.Excludes.Arches, m.arch)
	if r.Includes.MinKernel != "" {
		holds, err := m.kernel.atLeast(r.Includes.MinKernel)
		if err != nil {
			return false, err
		}
		included = included && holds
	}
	if r.Excludes.MinKernel != "" {
		holds, err := m.kernel.atLeast(r.Excludes.MinKernel)
		if err != nil {
			return false, err
		}
		excluded = excluded || holds
	}
	return included && !excluded, nil
}

func (r rule) check() error {
	if (r.Name == "") == (len(r.Names) == 0) {
		return errors.New("needs exactly one of name and names")
	}
	for _, arg := range r.Args {
		if arg.Index > 5 {
			return fmt.Errorf("argument index %d is not between 0 and 5", arg.Index)
		}
		switch arg.Op {
		case specs.OpEqualTo, specs.OpNotEqual, specs.OpMaskedEqual,
			specs.OpLessThan, specs.OpLessEqual, specs.OpGreaterThan, specs.OpGreaterEqual:
		default:
			return fmt.Errorf("unknown operator %q", arg.Op)
		}
	}
	return checkAction(r.Action, r.ErrnoRet, r.Errno)
}

func checkAction(action specs.LinuxSeccompAction, errno *uint, errnoName string) error {
	const maxErrno = 4094 // libseccomp takes only values below the kernel's MAX_ERRNO
	if errnoName != "" && (errno == nil || unix.ErrnoName(unix.Errno(*errno)) != errnoName) {
		return fmt.Errorf("errno %q needs its number beside it, as errnoRet or defaultErrnoRet", errnoName)
	}
	switch action {
	case specs.ActErrno, specs.ActTrace:
		if errno != nil && *errno > maxErrno {
			return fmt.Errorf("errno %d is above %d", *errno, maxErrno)
		}
	case specs.ActAllow, specs.ActLog, specs.ActTrap, specs.ActKill, specs.ActKillThread, specs.ActKillProcess:
		if errno != nil {
			return fmt.Errorf("%s takes no errno", action)
		}
	case specs.ActNotify:
		return fmt.Errorf("%s is refused: it would hand the sandbox's calls to a process outside", action)
	case "":
		return errors.New("the action is missing")
	default:
		return fmt.Errorf("unknown action %q", action)
	}
	return nil
}
