package toolchain

import "strings"

// prefixSecrets are where npm, pip, conda, RubyGems, the JVM and git keep
// credentials inside an installation.
const prefixSecrets = `etc/npmrc etc/gemrc pip.conf .condarc condarc conf/management/jmxremote.password .git/config`

func isSecretName(name string) bool {
	switch name {
	case ".env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".git-credentials", "credentials", "credentials.toml", "credentials.json":
		return true
	}
	return strings.HasPrefix(name, ".env.") || strings.HasSuffix(name, ".pem") || strings.HasSuffix(name, ".key")
}

// noteSecrets records an installation's credential files, to be hidden if a bind shows them.
func (f *finder) noteSecrets(prefix string) {
	for name := range strings.FieldsSeq(prefixSecrets) {
		f.noteSecret(prefix + "/" + name)
	}
	// Maven and Go ship with these and need them, so they go only once someone has added to them.
	if text, ok := f.read(prefix + "/conf/settings.xml"); ok && hasMavenCredentials(text) {
		f.noteSecret(prefix + "/conf/settings.xml")
	}
	if text, ok := f.read(prefix + "/go.env"); ok && strings.Contains(text, "@") {
		f.noteSecret(prefix + "/go.env")
	}
}

func (f *finder) noteSecret(path string) {
	if to, ok := f.resolve(path); ok && to.mode.IsRegular() {
		f.secrets = append(f.secrets, to.path)
	}
}

// hasMavenCredentials skips comments, where the stock file has an example of everything.
func hasMavenCredentials(settings string) bool {
	for settings != "" {
		var live string
		live, settings, _ = strings.Cut(settings, "<!--")
		_, settings, _ = strings.Cut(settings, "-->")
		for _, sign := range [...]string{"<server>", "<proxy>", "<profile>", "<password", "@"} {
			if strings.Contains(live, sign) {
				return true
			}
		}
	}
	return false
}
