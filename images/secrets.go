package images

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
)

// isJavaSecret knows JMX's password file and key stores.
func isJavaSecret(source string) bool {
	switch filepath.Ext(source) {
	case ".password", ".jks", ".keystore", ".p12", ".pfx", ".key", ".pem":
		return true
	}
	return false
}

// isNotCertificate catches a server's key that was stored among the authorities.
// The distributions' generated bundles are passed by name, to save reading them.
func isNotCertificate(source string) bool {
	switch filepath.Base(source) {
	case "ca-certificates.crt", "ca-bundle.crt", "cacerts":
		return false
	}
	data, err := os.ReadFile(source)
	return err != nil || bytes.Contains(data, []byte("PRIVATE KEY")) || !bytes.Contains(data, []byte("CERTIFICATE-----"))
}

// setsCredential reports whether a line holds a URL with a user's name or
// password, or gives a value to a name like PASSWORD or TOKEN. Comments count
// too, except those of INI files: php.ini is full of examples.
func setsCredential(text string) bool {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, ";") {
			continue
		}
		if _, url, ok := strings.Cut(line, "://"); ok {
			if end := strings.IndexAny(url, "@/ "); end >= 0 && url[end] == '@' {
				return true
			}
		}
		name, value, _ := strings.Cut(line, "=")
		if strings.Trim(value, " \t\r\n\"'") == "" {
			continue
		}
		name = strings.ToLower(strings.TrimSpace(name))
		for _, suffix := range [...]string{"password", "passwd", "_pw", "token", "secret", "key", "license", "auth"} {
			if strings.HasSuffix(name, suffix) {
				return true
			}
		}
	}
	return false
}
