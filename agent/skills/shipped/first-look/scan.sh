export LC_ALL=C

# section TITLE prints the first hundred lines of its input under TITLE, if there are any.
section() {
	lines=$(sort | head -n 100)
	[ -z "$lines" ] || printf '%s\n%s\n\n' "$1" "$lines"
}

files() { find . \( -name .git -o -name node_modules \) -prune -o ! -type d \( "$@" \) -print; }
lines() { grep -rnIoE --exclude-dir=.git --exclude-dir=node_modules "$@" .; }

files -name .envrc -o -name 'mise.toml' -o -name '.mise.toml' | section 'On entering the directory:'
files -path '*/.vscode/tasks.json' -o -path '*/.vscode/settings.json' -o -name 'devcontainer.json' -o -name '.devcontainer.json' \
	-o -name .exrc -o -name .nvim.lua -o -name .dir-locals.el -o -path '*/.idea/workspace.xml' | section 'On opening it in an editor:'
files -name .mcp.json -o -name mcp.json -o -path '*/.claude/settings*.json' -o -path '*/.codex/config.toml' \
	-o -path '*/.cursor/hooks.json' -o -path '*/.gemini/settings.json' | section 'On starting a coding agent:'
{
	lines --include=package.json '"((pre|post)?install|prepare|prepublish)" *: *".{0,200}'
	files -name setup.py -o -name binding.gyp -o -name .pnpmfile.cjs -o -name .yarnrc.yml -o -name .npmrc -o -name extconf.rb
} | section 'On installing:'
files -name build.rs -o -path '*/.cargo/config*' -o -name conftest.py -o -name gradle-wrapper.properties -o -path '*/.mvn/*' |
	section 'On building or testing:'
{
	files -path '*/.husky/*' -o -path '*/.githooks/*' -o -name .pre-commit-config.yaml -o -name 'lefthook.y*ml'
	[ ! -d .git/hooks ] || find .git/hooks ! -type d ! -name '*.sample'
	[ ! -f .git/config ] || grep -HniE '^\s*(fsmonitor|hookspath|sshcommand|pager|clean|smudge|textconv) *=' .git/config
} | section 'On using git:'
lines '(curl|wget) [^|]{1,200}\| *(sudo +)?(ba|z)?sh\b' | section 'Downloads that are piped to a shell:'
lines -l "$(printf '\342\200[\252-\256]|\342\201[\246-\251]|\363\240[\200\201]')" | section 'Invisible or reordering characters:'
echo 'The scan is complete.'
