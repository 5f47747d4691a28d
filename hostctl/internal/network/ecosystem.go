package network

import (
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// ecosystem is a package manager whose registries can be allowed by its name.
type ecosystem struct {
	name string
	// files are patterns for the names of files that show that a project uses it.
	files []string
	// script prints the URLs of its registries, among any other text. It prints none if the tool is missing.
	script string
}

// Cargo and Maven have no command that prints their default registries, so those two are named here.
var ecosystems = []ecosystem{
	{"npm", []string{"package.json"}, `
		npm config get registry; npm config list | grep '^"*@.*:registry'
		COREPACK_ENABLE_NETWORK=0 yarn config get registry`},
	{"go", []string{"go.mod"}, `
		export GOTOOLCHAIN=local
		go env GOPROXY; go env GOSUMDB | sed '/^off$/d; /:\/\//!s|^\([^+]*\).*|https://\1|'`},
	{"pip", []string{"pyproject.toml", "requirements*.txt", "setup.py", "Pipfile"}, `
		settings=$(python3 -m pip config list)
		printf '%s\n' "$settings" | grep 'index-url='
		printf '%s\n' "$settings" | grep -q '\.index-url=' ||
		  python3 -c 'from pip._internal.models.index import PyPI as p; print(p.simple_url, "https://" + p.file_storage_domain)'`},
	{"cargo", []string{"Cargo.toml"}, `
		command -v cargo >/dev/null || exit
		home=${CARGO_HOME:-$HOME/.cargo}
		settings=$(cat "$home/config.toml" "$home/config" /.cargo/config.toml | grep -v '^ *#'; env | grep '^CARGO_REGISTRIES_.*_INDEX=')
		printf '%s\n' "$settings" | grep -iE '(registry|index) *='
		printf '%s\n' "$settings" | grep -q 'replace-with' || echo https://index.crates.io https://static.crates.io`},
	{"apt", nil, `apt-get update --print-uris`},
	{"maven", []string{"pom.xml"}, `
		mvn=$(command -v mvn) || exit
		cat "$HOME/.m2/settings.xml" "$(dirname "$(readlink -f "$mvn")")/../conf/settings.xml" | tr '\r\n' '  ' |
		  sed 's/<!--/\n&/g; s/-->/&\n/g' | grep -v '^<!--' | tr -d '\n' | {
		    settings=$(cat)
		    printf '%s\n' "$settings" | grep -o '<url>[^<]*'
		    printf '%s\n' "$settings" | grep -qE '<mirrorOf> *(\*|external:\*|central) *[,<]' || echo https://repo.maven.apache.org
		  }`},
}

// Ecosystems lists the names of the ecosystems.
func Ecosystems() []string {
	var names []string
	for _, e := range ecosystems {
		names = append(names, e.name)
	}
	return names
}

func isEcosystem(name string) bool {
	return slices.ContainsFunc(ecosystems, func(e ecosystem) bool { return e.name == name })
}

// EcosystemsOf returns the ecosystems that a project uses, by the names of its files up to two folders down.
func EcosystemsOf(folder string) []string {
	var used []string
	for _, e := range ecosystems {
		if slices.ContainsFunc(e.files, func(pattern string) bool { return hasFile(os.DirFS(folder), pattern) }) {
			used = append(used, e.name)
		}
	}
	return used
}

func hasFile(project fs.FS, pattern string) bool {
	return slices.ContainsFunc([]string{"", "*/", "*/*/"}, func(depth string) bool {
		found, _ := fs.Glob(project, depth+pattern) // The patterns are well formed.
		return slices.ContainsFunc(found, func(path string) bool {
			return !strings.HasPrefix(path, ".") && !strings.Contains(path, "node_modules/")
		})
	})
}

// sectionMark starts the line that comes before each ecosystem's output.
const sectionMark = "\n#ecosystem "

// RegistryScript returns a shell script that asks the tools of these ecosystems for their registries.
func RegistryScript(names []string) string {
	var script strings.Builder
	for _, e := range ecosystems {
		if slices.Contains(names, e.name) {
			script.WriteString("echo '" + sectionMark + e.name + "'\n(" + e.script + "\n) 2>/dev/null\n")
		}
	}
	return script.String()
}

var webURL = regexp.MustCompile(`https?://[^\s'",|<\\]+`)

// RegistriesIn returns the hosts of one ecosystem, as HOST:PORT, from the output of RegistryScript.
func RegistriesIn(output, name string) []string {
	_, section, _ := strings.Cut(output, sectionMark+name+"\n")
	section, _, _ = strings.Cut(section, sectionMark)
	var hosts []string
	for _, address := range webURL.FindAllString(section, -1) {
		u, err := url.Parse(address)
		if err != nil {
			continue
		}
		if e, ok := endpointOf(u); ok && !isLocalToContainer(e.host) && !slices.Contains(hosts, e.String()) {
			hosts = append(hosts, e.String())
		}
	}
	return hosts
}

// isLocalToContainer reports whether a host in an image's settings would mean another machine when hostctl dials it.
func isLocalToContainer(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return !address.IsGlobalUnicast()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
