package toolchain

import (
	"path/filepath"
	"slices"
	"strings"
)

// Places under home. A leading variable stands for its value, or else for its default.
const (
	// private holds credentials, or larb's own state. Nothing in it is ever bound.
	private = `.ssh .aws .azure .gnupg .kube .docker .password-store .pki .mozilla .netrc .git-credentials
		.npmrc .pypirc .condarc .gem/credentials .dotnet/corefx
		$CARGO_HOME/credentials $CARGO_HOME/credentials.toml $CARGO_HOME/config $CARGO_HOME/config.toml
		$XDG_CONFIG_HOME/gcloud $XDG_CONFIG_HOME/gh $XDG_CONFIG_HOME/git $XDG_CONFIG_HOME/pip $XDG_CONFIG_HOME/op
		$XDG_CONFIG_HOME/composer/auth.json .composer/auth.json $XDG_DATA_HOME/keyrings
		$XDG_CONFIG_HOME/larb $XDG_STATE_HOME/larb $XDG_CACHE_HOME/larb`

	// caches can hold private packages, and a sandbox needs its own, writable, in their place.
	caches = `.npm .m2 .gradle .ivy2 .nuget .bun/install/cache $GOPATH/pkg/mod $CARGO_HOME/registry $CARGO_HOME/git
		$XDG_CACHE_HOME/pip $XDG_CACHE_HOME/uv $XDG_CACHE_HOME/yarn $XDG_CACHE_HOME/go-build $PNPM_HOME/store`

	// broad holds much besides programs. A toolchain inside one is bound; it or an ancestor never is.
	broad = `. .local .config .cache .local/share .local/state Desktop Documents Downloads
		$XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_STATE_HOME $XDG_CACHE_HOME`
)

// limits says what may not be bound, as real paths.
type limits struct{ closed, broad []string }

func (f *finder) findLimits() limits {
	l := limits{
		closed: []string{"/etc", "/proc", "/sys", "/dev", "/run", "/boot", "/opt/larb"},
		broad:  []string{"/opt", "/srv", "/mnt", "/media", "/home", "/root", "/tmp", "/var/tmp", "/var/lib"},
	}
	for place := range strings.FieldsSeq(private + " " + caches) {
		l.closed = f.appendPlace(l.closed, place)
	}
	for place := range strings.FieldsSeq(broad) {
		l.broad = f.appendPlace(l.broad, place)
	}
	return l
}

// appendPlace adds where the place really is, such as ~/.ssh in a dotfiles
// checkout. A variable's default counts as well: it may still hold the old files.
func (f *finder) appendPlace(paths []string, place string) []string {
	for _, path := range f.spellings(place) {
		if to, ok := f.resolve(path); ok {
			paths = append(paths, to.path)
		}
	}
	return paths
}

// spellings returns the paths that a place stands for, the one in force first.
func (f *finder) spellings(place string) []string {
	variable, rest, _ := strings.Cut(place, "/")
	var fallback string
	switch variable {
	case "$XDG_CONFIG_HOME":
		fallback = ".config"
	case "$XDG_DATA_HOME":
		fallback = ".local/share"
	case "$XDG_STATE_HOME":
		fallback = ".local/state"
	case "$XDG_CACHE_HOME":
		fallback = ".cache"
	case "$CARGO_HOME":
		fallback = ".cargo"
	case "$GOPATH":
		fallback = "go"
	case "$PNPM_HOME":
		fallback = ".local/share/pnpm"
	default:
		return []string{f.Home + "/" + place}
	}
	usual := f.Home + "/" + fallback + "/" + rest
	if value, _, _ := strings.Cut(f.Getenv(variable[1:]), ":"); filepath.IsAbs(value) {
		return []string{value + "/" + rest, usual}
	}
	return []string{usual}
}

func (l limits) isClosed(path string) bool {
	// By name too, for another account's.
	for name := range strings.SplitSeq(path, "/") {
		if name == ".ssh" || name == ".aws" || name == ".gnupg" {
			return true
		}
	}
	return withinAny(path, l.closed)
}

func (l limits) isBroad(dir string) bool { return holdsAny(dir, l.broad) }

func (l limits) allowWhole(path string) bool {
	return !l.isClosed(path) && !l.isBroad(path) && !holdsAny(path, l.closed)
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, dir) })
}

// inSystem reports whether the system image decides what is at path.
func inSystem(path string) bool {
	return withinAny(path, []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"})
}
