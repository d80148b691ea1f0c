package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/gcfg/v2"

	"larb/internal/paths"
	"larb/runtime/sandbox"
)

// gitConfig is some of git's configuration files, read as data.
type gitConfig struct {
	entries []gitEntry
	// included are the files that these name, whether or not they exist or apply.
	included []string
}

type gitEntry struct{ file, section, key, value string }

func (c gitConfig) all(section, key string) []string {
	var values []string
	for _, e := range c.entries {
		if strings.EqualFold(e.section, section) && strings.EqualFold(e.key, key) {
			values = append(values, e.value)
		}
	}
	return values
}

func (c gitConfig) last(section, key string) string {
	if values := c.all(section, key); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (w *Workspace) userGitFiles() []string {
	if file := os.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(file) {
		return []string{file}
	}
	return []string{w.userGitFile("config"), filepath.Join(w.request.Own.Home, ".gitconfig")}
}

func (w *Workspace) userGitFile(name string) string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "git", name)
	}
	return filepath.Join(w.request.Own.Home, ".config/git", name)
}

// readGitConfig reads files in order, with what they include for the git
// directory gitDir. On an error it still returns all that it could read.
func (w *Workspace) readGitConfig(gitDir string, files ...string) (gitConfig, error) {
	const maxFiles = 64
	var config gitConfig
	var errs []error
	var read func(file string)
	read = func(file string) {
		content, err := readSmall(file)
		if absent(err) {
			return
		}
		if err == nil {
			content = bytes.TrimPrefix(content, []byte("\ufeff"))
			err = gcfg.ReadWithCallback(bytes.NewReader(content), func(section, condition, key, value string, _ bool) error {
				config.entries = append(config.entries, gitEntry{file, section, key, value})
				always := strings.EqualFold(section, "include")
				if gitDir == "" || !strings.EqualFold(key, "path") || !always && !strings.EqualFold(section, "includeIf") {
					return nil
				}
				path := w.request.Own.Expand(value, filepath.Dir(file))
				if config.included = append(config.included, path); len(config.included) > maxFiles {
					return errors.New("too many includes")
				}
				if always || w.gitDirMatches(condition, gitDir, file) {
					read(path)
				}
				return nil
			})
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", file, err))
		}
	}
	for _, file := range files {
		read(file)
	}
	if len(errs) > 0 {
		return config, errs[0]
	}
	return config, nil
}

// gitDirMatches evaluates includeIf's gitdir conditions, the usual way to choose an identity.
func (w *Workspace) gitDirMatches(condition, gitDir, file string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	switch {
	case strings.HasPrefix(pattern, "~/"):
		pattern = w.request.Own.Home + pattern[1:]
	case strings.HasPrefix(pattern, "./"):
		pattern = filepath.Dir(file) + pattern[1:]
	case !strings.HasPrefix(pattern, "/"):
		pattern = "/**/" + pattern
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if kind == "gitdir/i" {
		pattern, gitDir = strings.ToLower(pattern), strings.ToLower(gitDir)
	}
	matches, _ := doublestar.Match(pattern, gitDir)
	return matches && (kind == "gitdir" || kind == "gitdir/i")
}

// readSmall neither waits on a FIFO nor reads without end.
func readSmall(path string) ([]byte, error) {
	const limit = 1 << 20
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, errors.New("not a regular file of at most 1 MiB")
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

const gitConfigPath = sandbox.OwnDir + "/gitconfig"

// configureGit gives git inside the user's name and ignore list, and none of the
// rest of their configuration, which may hold tokens.
func (w *Workspace) configureGit() error {
	user, _ := w.readGitConfig(cmp.Or(w.git.dir, w.inProject(".git")), w.userGitFiles()...)
	// A file that a sandbox could have written must not name one to copy in.
	user.entries = slices.DeleteFunc(user.entries, func(e gitEntry) bool { return paths.Within(paths.Real(e.file), w.request.Project.Path) })
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var config strings.Builder
	for _, setting := range [][2]string{{"user", "name"}, {"user", "email"}, {"init", "defaultBranch"}, {"core", "autocrlf"}} {
		if value := user.last(setting[0], setting[1]); value != "" {
			fmt.Fprintf(&config, "[%s]\n\t%s = \"%s\"\n", setting[0], setting[1], quote(value))
		}
	}
	if w.git.dir != "" {
		literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, "\n", "?").Replace
		ignoreFile := w.request.Own.Expand(cmp.Or(user.last("core", "excludesFile"), w.userGitFile("ignore")), w.request.Own.Home)
		ignore, _ := readSmall(ignoreFile)
		// Left alone, git would commit the notice in place of a hidden file.
		var attributes []byte
		for _, name := range w.Hidden() {
			ignore = fmt.Appendf(ignore, "\n/%s\n", literal(name))
			attributes = fmt.Appendf(attributes, "\"/%s\" filter=larb-hidden\n", quote(literal(name)))
		}
		w.Plan.Files["/.larb/gitignore"], w.Plan.Files["/.larb/gitattributes"] = ignore, attributes
		w.Plan.Files["/.larb/gitconfig-project"] = []byte("[core]\n\texcludesFile = /.larb/gitignore\n\tattributesFile = /.larb/gitattributes\n" +
			"[filter \"larb-hidden\"]\n\tclean = git cat-file blob :%f\n")
		fmt.Fprintf(&config, "[includeIf \"gitdir:%s\"]\n\tpath = gitconfig-project\n", quote(literal(w.git.dir)))
	}
	w.Plan.Files[gitConfigPath] = []byte(config.String())
	w.Plan.Files["/etc/gitconfig"] = []byte("[include]\n\tpath = " + gitConfigPath + "\n") // for a git whose environment was cleared
	return nil
}
