package toolchain

import (
	"path/filepath"
	"slices"
	"strings"
)

// A manager picks a version when a program starts, so the sandbox needs all its
// versions and its record of the choice. Those that only edit PATH (nvm, sdkman,
// conda) are not here: each entry is an ordinary prefix. Lists are space-separated.
type manager struct {
	name      string
	variable  string // names its root
	places    string // the root otherwise, under home
	parts     string // patterns to bind, under the root
	installs  string // a pattern for each version's prefix
	homeFiles string // version files in home
	choices   string // variables that select a version
}

// rbenvLike describes rbenv and the managers that copy its layout.
func rbenvLike(name, versionFile string) manager {
	upper := strings.ToUpper(name)
	return manager{
		name: name, variable: upper + "_ROOT", places: "." + name, installs: "versions/*",
		parts:     "bin libexec shims versions version plugins " + name + ".d",
		homeFiles: versionFile, choices: upper + "_VERSION",
	}
}

func managers() []manager {
	return []manager{
		rbenvLike("pyenv", ".python-version"), rbenvLike("rbenv", ".ruby-version"),
		rbenvLike("nodenv", ".node-version"), rbenvLike("goenv", ".go-version"),
		rbenvLike("jenv", ".java-version"), rbenvLike("plenv", ".perl-version"), rbenvLike("phpenv", ".php-version"),
		{
			name: "rustup", variable: "RUSTUP_HOME", places: ".rustup",
			parts: "toolchains settings.toml", installs: "toolchains/*", choices: "RUSTUP_TOOLCHAIN",
		},
		{
			name: "volta", variable: "VOLTA_HOME", places: ".volta",
			parts: "bin layout.v* tools/image tools/user tools/shared", installs: "tools/image/node/*",
		},
		{
			name: "fnm", variable: "FNM_DIR", places: "$XDG_DATA_HOME/fnm .fnm",
			parts: "fnm aliases node-versions", installs: "node-versions/*/installation",
		},
		{
			name: "asdf", variable: "ASDF_DATA_DIR", places: ".asdf",
			parts: "bin lib libexec shims installs plugins version.txt", installs: "installs/*/*",
			homeFiles: ".tool-versions .asdfrc",
		},
		{
			name: "mise", variable: "MISE_DATA_DIR", places: "$XDG_DATA_HOME/mise",
			parts: "bin shims installs plugins", installs: "installs/*/*", homeFiles: ".tool-versions",
		},
	}
}

// located is a manager that this host has.
type located struct {
	manager
	root  resolved
	added bool
}

func (f *finder) locateManagers() []located {
	var found []located
	for _, m := range managers() {
		candidates := []string{f.Getenv(m.variable)}
		for place := range strings.FieldsSeq(m.places) {
			candidates = append(candidates, f.spellings(place)...)
		}
		for _, candidate := range candidates {
			if root, ok := f.resolve(candidate); ok && root.mode.IsDir() && !f.limits.isBroad(root.path) {
				found = append(found, located{manager: m, root: root})
				break
			}
		}
	}
	return found
}

// addManagerOf adds the manager that owns a real path, and reports whether there is one.
func (f *finder) addManagerOf(path string) bool {
	i := slices.IndexFunc(f.managers, func(m located) bool { return within(path, m.root.path) })
	if i >= 0 {
		f.addManager(&f.managers[i])
	}
	return i >= 0
}

// addRustup is apart because rustup's proxies live outside its root, even in /usr/bin.
func (f *finder) addRustup() {
	i := slices.IndexFunc(f.managers, func(m located) bool { return m.name == "rustup" })
	if i >= 0 && slices.ContainsFunc(f.set.Path, func(dir string) bool { return f.exists(dir + "/rustup") }) {
		f.addManager(&f.managers[i])
	}
}

func (f *finder) addManager(m *located) {
	if m.added {
		return
	}
	m.added = true
	root := m.root.path
	f.set.Env[m.variable] = root
	f.keepLinks(m.root.hops) // shims and scripts spell the root as it was at install time
	f.bindParts(root, m.parts, "/")
	f.bindParts(f.Home, m.homeFiles, "/")
	f.pass(m.choices)
	for _, install := range f.expand(root, m.installs) {
		f.addInstall(root, install)
	}
	if m.name == "asdf" || m.name == "mise" {
		for _, tool := range f.list(root + "/installs") {
			f.pass(versionVariable(m.name, tool.Name()))
		}
	}
	if m.name == "mise" {
		f.followLinks(root + "/shims") // each is a link to mise itself
		f.addMiseConfig()
	}
}

// addInstall looks after one version, which may be a link to a prefix elsewhere.
func (f *finder) addInstall(root, install string) {
	to, ok := f.resolve(install)
	if !ok || !to.mode.IsDir() {
		return
	}
	f.noteSecrets(to.path)
	for _, nested := range f.expand(to.path, "envs/*") { // pyenv-virtualenv and conda
		f.noteSecrets(nested)
	}
	if !within(to.path, root) && f.lstat(filepath.Dir(install)).link == "" {
		if bin, ok := f.directory(to.path + "/bin"); ok {
			f.addPrograms(bin)
			f.keepLinks(to.hops)
		}
	}
}

func (f *finder) pass(variables string) {
	for name := range strings.FieldsSeq(variables) {
		if value := f.Getenv(name); value != "" {
			f.set.Env[name] = value
		}
	}
}

func versionVariable(manager, tool string) string {
	return strings.ToUpper(manager + "_" + strings.ReplaceAll(tool, "-", "_") + "_VERSION")
}
