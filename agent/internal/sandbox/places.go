package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/agent/internal/roots"
)

// cache is a place outside the project that a toolchain writes as it works.
type cache struct {
	variable string // names the place, where it is set
	fallback string // otherwise the place is this; a relative path starts at the home directory
	only     string // the part that is granted, if not all of it
	programs string // a missing place is made if one of these is installed
}

func knownCaches() []cache {
	return []cache{
		// Go's build cache, pip, uv, Yarn 1, Deno, ccache, Bazel, Composer, Zig and others.
		{variable: "XDG_CACHE_HOME", fallback: ".cache", programs: "sh"},

		// GOPATH/src may hold other projects.
		{variable: "GOPATH", fallback: "go", only: "pkg", programs: "go"},
		{variable: "GOPATH", fallback: "go", only: "bin", programs: "go"},
		{variable: "GOMODCACHE", programs: "go"},
		{variable: "GOCACHE", programs: "go"},
		{variable: "GOTMPDIR"},

		{variable: "npm_config_cache", fallback: ".npm", programs: "npm"},
		{variable: "NPM_CONFIG_CACHE", programs: "npm"},
		{variable: "PNPM_HOME", fallback: ".local/share/pnpm", programs: "pnpm"},
		{fallback: ".local/state/pnpm", programs: "pnpm"},
		{variable: "YARN_CACHE_FOLDER", programs: "yarn"},
		{fallback: ".yarn", programs: "yarn"},
		{variable: "BUN_INSTALL", fallback: ".bun", only: "install", programs: "bun"},
		{variable: "DENO_DIR", programs: "deno"},

		{variable: "CARGO_HOME", fallback: ".cargo", programs: "cargo"},
		{variable: "RUSTUP_HOME", fallback: ".rustup"},
		{variable: "CARGO_TARGET_DIR", programs: "cargo"},

		{variable: "PIP_CACHE_DIR", programs: "pip pip3"},
		{variable: "UV_CACHE_DIR", programs: "uv"},
		{fallback: ".local/share/uv", programs: "uv"},
		{fallback: ".local/share/virtualenv"},
		{variable: "WORKON_HOME", fallback: ".local/share/virtualenvs", programs: "pipenv"},
		{fallback: ".conda", programs: "conda"},

		{fallback: ".m2", programs: "mvn java"},
		{variable: "GRADLE_USER_HOME", fallback: ".gradle", programs: "gradle java"},
		{fallback: ".ivy2", programs: "sbt"},
		{fallback: ".sbt", programs: "sbt"},

		{variable: "NUGET_PACKAGES", fallback: ".nuget", programs: "dotnet"},
		{fallback: ".dotnet", programs: "dotnet"},
		{fallback: ".local/share/NuGet", programs: "dotnet"},
		{fallback: ".templateengine", programs: "dotnet"},
		{fallback: ".aspnet", programs: "dotnet"},
		{fallback: ".microsoft", only: "usersecrets", programs: "dotnet"},

		{variable: "GEM_HOME", fallback: ".gem", programs: "gem"},
		{fallback: ".local/share/gem", programs: "gem"},
		{fallback: ".bundle", programs: "bundle"},

		{variable: "HEX_HOME", fallback: ".hex", programs: "mix"},
		{variable: "MIX_HOME", fallback: ".mix", programs: "mix"},
		{variable: "PUB_CACHE", fallback: ".pub-cache", programs: "dart"},
		{variable: "CCACHE_DIR", fallback: ".ccache"},
		{variable: "COMPOSER_HOME", fallback: ".config/composer", programs: "composer"},

		// The stock dev container images install toolchains in these places, and
		// give them to the user so that packages can be added without root.
		{variable: "NVM_DIR", fallback: "/usr/local/share/nvm"},
		{fallback: "/usr/local/share/npm-global"},
		{variable: "PIPX_HOME", fallback: "/usr/local/py-utils"},
		{fallback: "/usr/local/python"},
		{fallback: "/usr/local/rubies"},
		{fallback: "/usr/local/rvm"},
		{fallback: "/usr/local/share/rbenv"},
		{variable: "SDKMAN_DIR", fallback: "/usr/local/sdkman"},
		{fallback: "/usr/local/php"},
		{fallback: "/usr/local/conda"},
		{fallback: "/opt/conda"},

		// Version managers write to these whenever a shell starts.
		{variable: "PYENV_ROOT", fallback: ".pyenv", only: "shims"},
		{variable: "RBENV_ROOT", fallback: ".rbenv", only: "shims"},
		{variable: "NODENV_ROOT", fallback: ".nodenv", only: "shims"},
		{fallback: ".local/state/fnm_multishells"},
		{fallback: ".local/state/mise"},
	}
}

// devices are what programs write without changing any file: sinks, terminals,
// shared memory and accelerators.
func devices() []string {
	gpus, _ := filepath.Glob("/dev/nvidia*")
	return append(gpus,
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
		"/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm", "/dev/mqueue",
		"/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/kvm")
}

// environment is a list of KEY=value.
type environment []string

func (env environment) get(key string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			return value
		}
	}
	return ""
}

// narrow rejects a place that a variable has made too wide, as TMPDIR=$HOME does.
func (env environment) narrow(path string) bool {
	return filepath.IsAbs(path) && !roots.Within(filepath.Clean(path), filepath.Clean(env.get("HOME")))
}

func (env environment) scratch() []string {
	var places []string
	for _, key := range []string{"TMPDIR", "XDG_RUNTIME_DIR"} {
		if place := env.get(key); env.narrow(place) {
			places = append(places, place)
		}
	}
	return places
}

func (env environment) locate(c cache) (string, bool) {
	place, _, _ := strings.Cut(env.get(c.variable), ":") // Go writes only to GOPATH's first entry
	if place == "" && c.fallback != "" {
		if place = c.fallback; !filepath.IsAbs(place) {
			place = filepath.Join(env.get("HOME"), place)
		}
	}
	place = filepath.Join(place, c.only)
	return place, env.narrow(place)
}

func (env environment) caches() []string {
	var places []string
	for _, c := range knownCaches() {
		if place, ok := env.locate(c); ok {
			places = append(places, place)
		}
	}
	return places
}

func (env environment) makeCaches() {
	for _, c := range knownCaches() {
		if place, ok := env.locate(c); ok && slices.ContainsFunc(strings.Fields(c.programs), env.installed) {
			_ = os.MkdirAll(place, 0o755) // the toolchain could not have made it either
		}
	}
}

func (env environment) installed(program string) bool {
	return slices.ContainsFunc(filepath.SplitList(env.get("PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, program))
		return err == nil
	})
}
