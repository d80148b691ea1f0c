package config

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"larb/internal/problem"
)

func TestLoad(t *testing.T) {
	const rule = "network.deny = ['a']\n"
	write := func(path string, size int) error {
		return os.WriteFile(path, []byte(rule+strings.Repeat("#", size-len(rule))), 0o600)
	}
	// Each case makes the file; user and repo are "loaded", "empty" or part of the error.
	for name, c := range map[string]struct {
		make       func(file string) error
		user, repo string
	}{
		"missing":       {func(string) error { return nil }, "empty", "empty"},
		"at the limit":  {func(f string) error { return write(f, 1<<20) }, "loaded", "loaded"},
		"too large":     {func(f string) error { return write(f, 1<<20+1) }, "larger than 1 MiB", "larger than 1 MiB"},
		"FIFO":          {func(f string) error { return syscall.Mkfifo(f, 0o600) }, "not a regular file", "not a regular file"},
		"directory":     {func(f string) error { return os.Mkdir(f, 0o700) }, "not a regular file", "not a regular file"},
		"device":        {func(f string) error { return os.Symlink("/dev/zero", f) }, "not a regular file", "escapes"},
		"dangling link": {func(f string) error { return os.Symlink("gone", f) }, "link to nothing", "link to nothing"},
		"link inside":   {func(f string) error { return os.Symlink("../policy.toml", f) }, "loaded", "loaded"},
		"link outside":  {func(f string) error { return os.Symlink("../../policy.toml", f) }, "loaded", "escapes"},
		".larb links outside": {func(f string) error {
			_ = os.Remove(filepath.Dir(f))
			return os.Symlink("..", filepath.Dir(f))
		}, "loaded", "escapes"},
		".larb is a FIFO": {func(f string) error {
			_ = os.Remove(filepath.Dir(f))
			return syscall.Mkfifo(filepath.Dir(f), 0o600)
		}, "empty", "empty"},
	} {
		t.Run(name, func(t *testing.T) {
			project := filepath.Join(t.TempDir(), "project")
			file := filepath.Join(project, RepoFile)
			for _, err := range []error{
				os.MkdirAll(filepath.Dir(file), 0o700),
				write(filepath.Join(project, "policy.toml"), 100),
				write(filepath.Join(project, "../policy.toml"), 100),
				c.make(file),
			} {
				if err != nil {
					t.Fatal(err)
				}
			}
			outcome := func(f *File, err error) string {
				switch {
				case err != nil && (!strings.Contains(err.Error(), file) || problem.Next(err) == nil):
					return "an error without the file or a next step"
				case err != nil:
					return strings.ReplaceAll(err.Error(), file, "FILE")
				case Merge(f, nil, "").Origin("network.deny", "a") == file+":1":
					return "loaded"
				}
				return "empty"
			}
			if got := outcome(LoadUser(file)); !strings.Contains(got, c.user) {
				t.Errorf("LoadUser: %s, want %s", got, c.user)
			}
			if got := outcome(LoadRepo(project)); !strings.Contains(got, c.repo) {
				t.Errorf("LoadRepo: %s, want %s", got, c.repo)
			}
		})
	}
}
