package workspace

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"
)

// obeyed are paths in a project that tools on the host run or follow without
// being asked. Mounting over one that does not exist would leave a placeholder in
// the project, so they are compared before and after a command instead.
var obeyed = []string{
	"HEAD", // with objects and refs beside it, git takes the directory for a repository
	".gitmodules", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml",
	".husky/pre-commit", ".husky/commit-msg", ".husky/pre-push", ".husky/post-checkout", ".husky/post-merge",
	".envrc", "mise.toml", ".mise.toml", ".exrc", ".nvim.lua", ".dir-locals.el",
	".vscode/tasks.json", ".vscode/settings.json", ".vscode/launch.json", ".vscode/mcp.json",
	".idea/workspace.xml", ".zed/settings.json", ".zed/tasks.json", ".devcontainer.json", ".devcontainer/devcontainer.json",
	".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".codex/config.toml",
	".cursor/mcp.json", ".cursor/hooks.json", ".gemini/settings.json", "opencode.json", ".aider.conf.yml",
}

// Change is a watched path that a command made, altered or removed.
type Change struct {
	Path string `json:"path"`
	Kind string `json:"kind"` // created, changed or removed
}

type watchedPath struct {
	path   string
	before fingerprint
}

// fingerprint covers a link and what it leads to. No command can set a change time.
type fingerprint [2]struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func fingerprintOf(path string) (f fingerprint) {
	for i, flags := range []int{unix.AT_SYMLINK_NOFOLLOW, 0} {
		var stat unix.Stat_t
		if unix.Fstatat(unix.AT_FDCWD, path, &stat, flags) != nil {
			break
		}
		f[i].inode = stat.Ino
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR { // a directory's time moves with all ordinary work in it
			f[i].size, f[i].changed = stat.Size, stat.Ctim
		}
	}
	return f
}

func (w *Workspace) watch() {
	if w.request.Draft != nil { // its change set says it all
		w.watched = nil
		return
	}
	for _, name := range obeyed {
		if path := w.inProject(name); w.mounts.writable(path) {
			w.watched = append(w.watched, watchedPath{path: path})
		}
	}
	slices.SortFunc(w.watched, func(a, b watchedPath) int { return cmp.Compare(a.path, b.path) })
	w.watched = slices.Compact(w.watched)
	for i := range w.watched {
		w.watched[i].before = fingerprintOf(w.watched[i].path)
	}
}

// Changes reports the watched paths that differ since the last call, or since Build.
func (w *Workspace) Changes() []Change {
	var changes []Change
	for i, watched := range w.watched {
		now, kind := fingerprintOf(watched.path), "changed"
		switch {
		case now == watched.before:
			continue
		case watched.before == fingerprint{}:
			kind = "created"
		case now == fingerprint{}:
			kind = "removed"
		}
		w.watched[i].before = now
		changes = append(changes, Change{w.relative(watched.path), kind})
	}
	return changes
}
