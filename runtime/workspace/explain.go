package workspace

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/internal/text"
	"larb/runtime/guest"
	"larb/runtime/sandbox"
	"larb/seccomp"
)

// Explain returns one line if the sandbox is the likely cause of a command's
// failure, or else "". output is the end of what the command wrote; it is
// untrusted, so the line only ever suggests.
func (w *Workspace) Explain(exit guest.Exit, output string) string {
	if exit.Signal == uint8(syscall.SIGSYS) {
		return "the seccomp filter ended the command; 32-bit programs cannot run in the sandbox"
	}
	if exit.Code == 0 {
		return ""
	}
	lines := strings.Split(output, "\n")
	for _, explain := range []func(line string) string{w.explainWrite, w.explainCall, w.explainMissing, w.explainSecret} {
		for _, line := range slices.Backward(lines) {
			if hint := explain(line); hint != "" {
				return hint
			}
		}
	}
	return ""
}

// ExplainStart adds the next step to a failure to start the program name, if the
// host has that program and the sandbox does not.
func (w *Workspace) ExplainStart(name string, err error) error {
	if failure, ok := errors.AsType[*guest.Failure](err); !ok || failure.Kind != guest.NotFound {
		return err
	}
	if strings.ContainsAny(name, " |&;<>") {
		return problem.With(err, "for a shell line, use: larb run -- sh -c "+text.Word(name))
	}
	if path, lookErr := exec.LookPath(name); lookErr == nil && w.request.Image.Root == "" {
		if path = w.request.Own.Expand(path, w.request.Dir); !paths.Within(path, w.request.Project.Path) {
			return problem.With(err, "it is outside the sandbox; show it with --read "+text.Word(path))
		}
	}
	return err
}

func mentions(line string, phrases ...string) bool {
	line = strings.ToLower(line)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(line, phrase) })
}

// pathsIn returns the words of line that could be paths, made absolute.
func (w *Workspace) pathsIn(line string) []string {
	var found []string
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("'\"`‘’“”:,;()[]<>=", r)
	}) {
		if strings.Contains(word, "/") || strings.HasPrefix(word, ".") && len(word) > 1 {
			found = append(found, w.request.Own.Expand(word, w.request.Dir))
		}
	}
	return found
}

var systemDirs = []string{"bin", "boot", "etc", "lib", "lib64", "sbin", "usr"}

func (w *Workspace) explainWrite(line string) string {
	if !mentions(line, "read-only file system", "erofs", "resource busy", "ebusy") {
		return ""
	}
	const readOnlyProject = "the project is read-only under this trust; allow changes with: larb trust"
	project := w.request.Project.Path
	for _, path := range slices.Backward(w.pathsIn(line)) {
		m, mounted := w.mounts.covering(path)
		inGit := w.git.common != "" && paths.Within(path, w.git.common) || slices.Contains(strings.Split(path, "/"), ".git")
		switch {
		case m.Access == sandbox.Writable || m.Access == sandbox.Scratch:
		case w.request.Confine != nil:
			return w.relative(path) + " is not among the paths that this sandbox may write"
		case !w.request.Writable && (inGit || paths.Within(path, project)):
			return readOnlyProject
		case w.denied[m.Target]:
			return w.deniedHint(m.Target)
		case m.Access == sandbox.Hidden && paths.Within(path, project):
			return w.relative(m.Target) + " is hidden; let the command change it with --write " + text.Word(w.relative(m.Target))
		case inGit && w.request.Draft != nil:
			return "git's data is read-only in a draft; apply the draft, and then use git"
		case inGit && (w.request.GitWrite || mentions(path, "/hooks", "/config")):
			return "git's configuration and hooks are always read-only in the sandbox; change them outside"
		case inGit:
			return "git's data is read-only; let git change it with --git-write"
		case m.Guarded && !w.granted(m.Target):
			return w.relative(m.Target) + " is always read-only in the sandbox, because the host runs or obeys it"
		case mounted && m.Target == "/usr", slices.Contains(systemDirs, strings.Split(path, "/")[1]) && !paths.Within(path, project):
			return "system directories are read-only; install into the project or under ~ instead"
		case paths.Within(path, project) || mounted && m.Source == m.Target:
			return w.relative(m.Target) + " is read-only; allow changes with --write " + text.Word(w.relative(m.Target))
		default:
			return filepath.Dir(path) + " is outside the sandbox; allow writing there with --write " + text.Word(filepath.Dir(path))
		}
	}
	if !w.request.Writable {
		return readOnlyProject
	}
	return ""
}

func (w *Workspace) explainCall(line string) string {
	refused := mentions(line, "not permitted", "eperm")
	switch {
	case w.Plan.Seccomp != seccomp.Debug && (refused && mentions(line, "ptrace") || mentions(line, "leaksanitizer has encountered a fatal error")):
		return "the seccomp filter refuses ptrace; allow debuggers with --seccomp debug"
	case w.Plan.Seccomp == seccomp.Strict && refused && mentions(line, "socket", "listen", "connect", "dial"):
		return "the strict seccomp filter refuses IP sockets; allow them with --seccomp default"
	case refused && mentions(line, "namespace", "unshare"), mentions(line, "no usable sandbox", "no permissions to creat"):
		return "the sandbox cannot hold another; switch off the command's own, as with Chromium's --no-sandbox"
	case mentions(line, "fork: retry", "can't start new thread", "unable to create native thread") || mentions(line, "fork", "blockingioerror") && mentions(line, "temporarily unavailable"):
		return fmt.Sprintf("the command may have reached its limit of %d processes and threads; raise it with --pids", w.Plan.Limits.Pids)
	case w.request.Draft != nil && mentions(line, "cross-device link", "exdev"):
		return "in a draft, a directory of the project can be moved only by copying it, as mv does"
	case mentions(line, "no new privileges", "must be owned by uid 0 and have the setuid"):
		return "nothing can become root in the sandbox; install system packages outside it"
	case refusedLocally(line) != "":
		return "localhost in the sandbox is its own; to reach a server on this machine, add --host-port " + refusedLocally(line)
	case !w.Plan.Egress && mentions(line, "network is unreachable", "could not resolve", "name resolution", "eai_again", "enetunreach", "unknownhostexception", "dial tcp: lookup", "dns error"):
		return "the sandbox has no network; allow a host with --allow HOST"
	}
	return ""
}

// refusedLocally returns the port of a failed connection to loopback, if this machine listens on it.
func refusedLocally(line string) string {
	if !mentions(line, "refused", "failed to connect") || !mentions(line, "localhost", "127.0.0.1") {
		return ""
	}
	ipv4, _ := os.ReadFile("/proc/net/tcp")
	ipv6, _ := os.ReadFile("/proc/net/tcp6")
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !unicode.IsDigit(r) }) {
		port, _ := strconv.Atoi(word)
		if port > 127 && strings.Contains(string(ipv4)+string(ipv6), fmt.Sprintf(":%04X 00000000", port)) { // with no peer, so listening
			return word
		}
	}
	return ""
}

// explainMissing never points at a place where credentials are kept.
func (w *Workspace) explainMissing(line string) string {
	if !mentions(line, "no such file", "enoent", "not found", "does not exist", "cannot open", "can't open", "can't cd") {
		return ""
	}
	home := w.request.Own.Home
	for _, path := range w.pathsIn(line) {
		m, _ := w.mounts.covering(path)
		_, generated := w.Plan.Files[path]
		if _, err := os.Stat(path); err != nil || generated || tooWide(w.request.Own, paths.Real(path), false) != "" {
			continue
		}
		switch {
		case m.Access == sandbox.Hidden && paths.Within(path, w.request.Project.Path):
			return w.hiddenHint(m.Target)
		case strings.HasPrefix(path, home+"/."), paths.Within(path, "/dev"), paths.Within(path, w.request.Project.Path):
		case !w.mounts.shows(paths.Real(path)) && !w.mounts.holdsTarget(path):
			return path + " is outside the sandbox; if the command should see it, add --read " + text.Word(path)
		}
	}
	return ""
}

func (w *Workspace) explainSecret(line string) string {
	unset := mentions(line, "environment variable", "env var", "is not set", "unbound variable", "parameter not set", "keyerror")
	for _, name := range w.Hidden() {
		if isEnvFile(name) && strings.Contains(line, name) && slices.Contains(w.pathsIn(line), w.inProject(name)) {
			return w.hiddenHint(w.inProject(name))
		}
	}
	if !unset {
		return ""
	}
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		inside := slices.ContainsFunc(w.Plan.Env, func(entry string) bool { return strings.HasPrefix(entry, word+"=") })
		if os.Getenv(word) != "" && !inside && len(word) > 1 {
			return word + " is set only outside the sandbox; if the command should have it, add --env " + word
		}
	}
	if w.mounts[w.inProject(".env")].Access == sandbox.Hidden {
		return w.hiddenHint(w.inProject(".env"))
	}
	return ""
}

func (w *Workspace) deniedHint(path string) string {
	return "a deny rule covers " + w.relative(path) + "; find it with: larb policy explain --write " + text.Word(w.relative(path))
}

func (w *Workspace) hiddenHint(path string) string {
	if w.denied[path] {
		return w.deniedHint(path)
	}
	name := w.relative(path)
	return name + " is hidden from the sandbox; if the command should see it, add --read " + text.Word(name)
}
