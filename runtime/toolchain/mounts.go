package toolchain

import (
	"maps"
	"slices"
	"strings"

	"larb/images"
)

// bind is the only way into Set.Binds. Source is a real path. A directory that
// holds something closed is bound in pieces around it.
func (f *finder) bind(source, target string) {
	switch {
	case inSystem(target) || f.limits.isClosed(source) || f.limits.isBroad(source) || f.isUntrusted(source):
	case holdsAny(source, f.limits.closed):
		for _, entry := range f.list(source) {
			if entry.IsDir() || entry.Type().IsRegular() {
				f.bind(source+"/"+entry.Name(), target+"/"+entry.Name())
			}
		}
	default:
		f.set.Binds = append(f.set.Binds, images.Bind{Source: source, Target: target})
	}
}

// bindParts binds those of the patterns that exist under dir, a real path. A part
// that is a symlink appears in the link's place, if it leads somewhere in bound.
func (f *finder) bindParts(dir, patterns, bound string) {
	for pattern := range strings.FieldsSeq(patterns) {
		for _, path := range f.expand(dir, pattern) {
			if to, ok := f.resolve(path); ok && within(to.path, bound) && (to.mode.IsDir() || to.mode.IsRegular()) {
				f.bind(to.path, path)
			}
		}
	}
}

// keepLinks makes the symlinks on a path's way exist inside as well.
func (f *finder) keepLinks(hops []string) {
	for _, hop := range hops {
		if to, ok := f.resolve(hop); ok && !inSystem(hop) && !f.limits.isClosed(hop) {
			f.set.Links[hop] = to.path
		}
	}
}

// visible reports whether a real path is at the same place inside.
func (f *finder) visible(path string) bool {
	return inSystem(path) || slices.ContainsFunc(f.set.Binds, func(b images.Bind) bool {
		return b.Source == b.Target && within(path, b.Target)
	})
}

// finish drops what other binds already show, and places the credential files.
func (f *finder) finish() Set {
	set := f.set
	slices.SortStableFunc(set.Binds, func(a, b images.Bind) int { return strings.Compare(a.Target, b.Target) })
	var binds []images.Bind
	var targets []string
	for _, b := range set.Binds {
		if !withinAny(b.Target, targets) {
			binds, targets = append(binds, b), append(targets, b.Target)
		}
	}
	set.Binds = binds
	maps.DeleteFunc(set.Links, func(link, _ string) bool { return withinAny(link, targets) || holdsAny(link, targets) })

	for _, secret := range slices.Concat(f.secrets, f.closedInSystem()) {
		if inSystem(secret) {
			set.Hide = append(set.Hide, secret)
		}
		for _, b := range binds {
			if within(secret, b.Source) {
				set.Hide = append(set.Hide, b.Target+secret[len(b.Source):])
			}
		}
	}
	slices.Sort(set.Hide)
	set.Hide = slices.Compact(set.Hide)
	return set
}

// closedInSystem lists the closed files that the system image shows all the
// same, such as the credentials of a CARGO_HOME under /usr/local.
func (f *finder) closedInSystem() []string {
	var files []string
	for _, path := range f.limits.closed {
		if inSystem(path) && f.lstat(path).mode.IsRegular() {
			files = append(files, path)
		}
	}
	return files
}
