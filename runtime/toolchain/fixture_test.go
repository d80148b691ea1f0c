package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// world is a fake host. In its paths ~ is home, @ the directory above home, and
// ~/project is untrusted.
type world struct {
	t    testing.TB
	base string
}

// newWorld takes space-separated entries: an executable file, or link->target.
func newWorld(t testing.TB, entries string) world {
	base, err := filepath.EvalSymlinks(t.TempDir())
	w := world{t, base}
	w.must(err)
	for entry := range strings.FieldsSeq("~/project/README " + entries) {
		if link, target, ok := strings.Cut(w.abs(entry), "->"); ok {
			w.must(os.MkdirAll(filepath.Dir(link), 0o755))
			w.must(os.Symlink(target, link))
		} else {
			w.write(entry, "")
		}
	}
	return w
}

func (w world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) abs(s string) string {
	return strings.NewReplacer("~", w.base+"/home", "@", w.base).Replace(s)
}

func (w world) write(path, text string) {
	w.must(os.MkdirAll(filepath.Dir(w.abs(path)), 0o755))
	w.must(os.WriteFile(w.abs(path), []byte(text), 0o755))
}

// host takes space-separated NAME=value pairs.
func (w world) host(env string) Host {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(w.abs(env)) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return Host{Home: w.abs("~"), Getenv: func(name string) string { return values[name] }, Untrusted: []string{w.abs("~/project")}}
}

// find calls Find and checks what every Set promises.
func (w world) find(env string) Set {
	w.t.Helper()
	set := Find(w.host(env))
	for i, b := range set.Binds {
		if actual, err := filepath.EvalSymlinks(b.Source); err != nil || actual != b.Source {
			w.t.Errorf("%s is not a real path: %v", b.Source, err)
		}
		if within(w.abs("~/.local"), b.Source) || within(w.abs("~/.config"), b.Source) || within(b.Source, w.abs("~/project")) {
			w.t.Errorf("%s is bound", b.Source)
		}
		for j, other := range set.Binds {
			if i != j && within(b.Target, other.Target) {
				w.t.Errorf("%s lies in %s", b.Target, other.Target)
			}
		}
		for link := range set.Links {
			if within(link, b.Target) || within(b.Target, link) {
				w.t.Errorf("link %s overlaps %s", link, b.Target)
			}
		}
	}
	return set
}

// open follows a path as the sandbox would, and reports whether it reaches a file that is not hidden.
func (w world) open(set Set, path string) bool {
	at, parts := "/", strings.Split(path, "/")
	for steps := 0; len(parts) > 0 && steps < 1000; steps++ {
		next := filepath.Join(at, parts[0])
		parts = parts[1:]
		text := set.Links[next]
		if source := sourceOf(set, next); source != "" {
			text, _ = os.Readlink(source)
		}
		if text == "" {
			at = next
			continue
		}
		if parts = append(strings.Split(text, "/"), parts...); filepath.IsAbs(text) {
			at = "/"
		}
	}
	info, err := os.Lstat(sourceOf(set, at))
	return err == nil && info.Mode().IsRegular() && !slices.Contains(set.Hide, at)
}

func sourceOf(set Set, path string) string {
	for _, b := range set.Binds {
		if within(path, b.Target) {
			return b.Source + path[len(b.Target):]
		}
	}
	return ""
}

// leaks lists the files that a bind shows and that are, on the host, one of those given.
func (w world) leaks(set Set, secrets string) []string {
	var found []string
	closed := strings.Fields(w.abs(secrets))
	for _, b := range set.Binds {
		if !within(b.Source, w.base) {
			continue // from the real /usr/local/bin
		}
		w.must(filepath.WalkDir(b.Source, func(path string, _ fs.DirEntry, err error) error {
			if slices.Contains(closed, path) && w.open(set, b.Target+path[len(b.Source):]) {
				found = append(found, path)
			}
			return err
		}))
	}
	return found
}
