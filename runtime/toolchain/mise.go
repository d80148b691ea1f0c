package toolchain

import (
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// addMiseConfig carries over mise's global versions. Their file can also hold
// secrets ([env], tokens, a tool's options), so it is bound only if it has
// nothing but versions. Otherwise they go as variables, which have the drawback
// of outranking a project's own choice.
func (f *finder) addMiseConfig() {
	const place = "$XDG_CONFIG_HOME/mise/config.toml"
	path := f.spellings(place)[0]
	text, ok := f.read(path)
	var config map[string]any // TOML values have no narrower type
	if !ok || toml.Unmarshal([]byte(text), &config) != nil {
		return
	}
	tools, _ := config["tools"].(map[string]any)
	onlyVersions := len(config) == 1 && len(tools) > 0
	versions := map[string]string{}
	for tool, value := range tools {
		version, plain := miseVersion(value)
		onlyVersions = onlyVersions && plain
		if version != "" && !strings.ContainsAny(tool, ":/@=") {
			versions[versionVariable("mise", tool)] = version
		}
	}
	if onlyVersions {
		file, _ := f.resolve(path)
		f.bind(file.path, f.Home+"/.config/mise/config.toml")
		return
	}
	for name, version := range versions {
		if f.set.Env[name] == "" {
			f.set.Env[name] = version
		}
	}
}

// miseVersion returns a tool's first version, and whether its entry holds nothing but versions.
func miseVersion(value any) (version string, plain bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case map[string]any:
		version, _ = value["version"].(string)
	case []any:
		plain = true
		for i, item := range value {
			v, p := miseVersion(item)
			if plain = plain && p; i == 0 {
				version = v
			}
		}
	}
	return version, plain
}
