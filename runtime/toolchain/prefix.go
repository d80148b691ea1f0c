package toolchain

import (
	"io/fs"
	"path/filepath"
	"strings"
)

// What is bound beside a bin directory. etc is on no list: it is where a prefix keeps credentials.
const (
	prefixParts   = `lib lib64 libexec include share`
	venvParts     = prefixParts + ` pyvenv.cfg`
	gemParts      = `gems specifications extensions`
	mavenParts    = `boot lib conf/logging`
	condaParts    = prefixParts + ` bin ssl/cacert.pem ssl/cert.pem ssl/openssl.cnf compiler_compat *-conda-linux-gnu etc/profile.d`
	homebrewParts = prefixParts + ` bin sbin opt Cellar Homebrew/bin Homebrew/Library
		etc/ca-certificates/cert.pem etc/openssl@*/cert.pem etc/openssl@*/openssl.cnf`
)

const nixStore = "/nix/store"

// addPrograms binds a real directory of programs and what they need to run.
func (f *finder) addPrograms(dir string) {
	if f.visited[dir] || f.limits.isClosed(dir) {
		return
	}
	f.visited[dir] = true
	if f.addManagerOf(dir) || inSystem(dir) {
		return
	}
	prefix := filepath.Dir(dir)
	switch {
	case within(dir, nixStore):
		f.bind(nixStore, nixStore)
		return
	case f.limits.isBroad(dir):
		return
	case packageTree(dir) != "":
		f.bind(packageTree(dir), packageTree(dir))
	case !isBin(dir):
		if holdsAny(dir, f.untrusted) {
			return // where the user keeps projects
		}
		f.noteSecrets(dir)
	case prefix == f.Home+"/.local":
		f.bindParts(prefix, "lib/python* lib/node_modules", prefix) // pip's and npm's installs for the user
	case f.limits.isBroad(prefix):
	case f.exists(prefix + "/Cellar"):
		f.bindParts(prefix, homebrewParts, prefix)
		return // its thousands of links all stay inside
	default:
		f.addPrefix(prefix)
	}
	f.bind(dir, dir)
	if !f.exists(prefix + "/conda-meta") {
		f.followLinks(dir)
	}
}

func isBin(dir string) bool {
	name := filepath.Base(dir)
	return name == "bin" || name == "sbin" || name == "condabin"
}

// packageTree returns the npm or Composer tree that path lies in, or "".
func packageTree(path string) string {
	if before, _, ok := strings.Cut(path+"/", "/node_modules/"); ok {
		return before + "/node_modules"
	}
	if before, _, ok := strings.Cut(path+"/", "composer/vendor/"); ok {
		return before + "composer/vendor"
	}
	return ""
}

func (f *finder) addPrefix(prefix string) {
	f.noteSecrets(prefix)
	parts := prefixParts
	switch {
	case f.exists(prefix + "/bin/m2.conf"):
		parts = mavenParts
	case f.exists(prefix + "/conda-meta"):
		parts = condaParts
	case f.exists(prefix + "/pyvenv.cfg"):
		parts = venvParts
	case f.exists(prefix + "/specifications"):
		parts = gemParts
	case f.isGoSDK(prefix) || f.isJDK(prefix) || f.isSdkmanCandidate(prefix):
		f.bind(prefix, prefix) // a distribution, unpacked as it came
		return
	}
	f.bindParts(prefix, parts, prefix)
}

func (f *finder) isGoSDK(dir string) bool {
	return f.exists(dir+"/pkg/tool") && f.exists(dir+"/src/runtime")
}

func (f *finder) isJDK(dir string) bool {
	return f.exists(dir+"/release") && f.exists(dir+"/bin/java")
}

// isSdkmanCandidate matches SDKMAN_DIR/candidates/NAME/VERSION.
func (f *finder) isSdkmanCandidate(dir string) bool {
	candidates := filepath.Dir(filepath.Dir(dir))
	return filepath.Base(candidates) == "candidates" && f.exists(candidates+"/../bin/sdkman-init.sh")
}

// followLinks binds the executables that the symlinks in a real directory lead
// to, and notes the credential files in it.
func (f *finder) followLinks(dir string) {
	for _, entry := range f.list(dir) {
		path := dir + "/" + entry.Name()
		if isSecretName(entry.Name()) {
			f.noteSecret(path)
			continue
		}
		if entry.Name() == ".git" {
			f.noteSecret(path + "/config")
		}
		if entry.Type()&fs.ModeSymlink == 0 {
			continue
		}
		to, ok := f.resolve(path)
		if !ok || !to.mode.IsRegular() || to.mode&0o111 == 0 || f.limits.isClosed(to.path) || isSecretName(filepath.Base(to.path)) {
			continue
		}
		f.addExecutable(to.path)
		f.keepLinks(to.hops[1:])
	}
}

// addExecutable binds a real file with its installation, or alone if it is in none.
func (f *finder) addExecutable(path string) {
	f.addManagerOf(path)
	if f.visible(path) {
		return
	}
	if dir := filepath.Dir(path); within(dir, nixStore) || packageTree(dir) != "" || isBin(dir) && !f.isGoBin(dir) {
		f.addPrograms(dir)
	}
	f.bind(path, path)
}
