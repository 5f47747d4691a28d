package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/loginenv"
)

// cache is a place outside the project that a toolchain writes as it works.
type cache struct {
	variable string // if this variable is set, it names the place
	home     string // the default place, relative to the home directory
	only     string // if set, only this subdirectory is granted
	programs string // the place is created if one of these programs is installed
}

func knownCaches() []cache {
	return []cache{
		// This one serves Go's builds, pip, uv, Yarn 1, Deno, ccache, Bazel, Composer, Zig and others.
		{variable: "XDG_CACHE_HOME", home: ".cache", programs: "sh"},

		// GOPATH/src is left out, since it may hold other projects.
		{variable: "GOPATH", home: "go", only: "pkg", programs: "go"},
		{variable: "GOPATH", home: "go", only: "bin", programs: "go"},
		{variable: "GOMODCACHE", programs: "go"},
		{variable: "GOCACHE", programs: "go"},
		{variable: "GOTMPDIR"},

		{variable: "npm_config_cache", home: ".npm", programs: "npm"},
		{variable: "NPM_CONFIG_CACHE", programs: "npm"},
		{variable: "PNPM_HOME", home: ".local/share/pnpm", programs: "pnpm"},
		{home: ".local/state/pnpm", programs: "pnpm"},
		{variable: "YARN_CACHE_FOLDER", programs: "yarn"},
		{home: ".yarn", programs: "yarn"},
		{variable: "BUN_INSTALL", home: ".bun", only: "install", programs: "bun"},
		{variable: "DENO_DIR", programs: "deno"},

		{variable: "CARGO_HOME", home: ".cargo", programs: "cargo"},
		{variable: "RUSTUP_HOME", home: ".rustup"},
		{variable: "CARGO_TARGET_DIR", programs: "cargo"},

		{variable: "PIP_CACHE_DIR", programs: "pip pip3"},
		{variable: "UV_CACHE_DIR", programs: "uv"},
		{home: ".local/share/uv", programs: "uv"},
		{home: ".local/share/virtualenv"},
		{variable: "WORKON_HOME", home: ".local/share/virtualenvs", programs: "pipenv"},
		{home: ".conda", programs: "conda"},

		{home: ".m2", programs: "mvn java"},
		{variable: "GRADLE_USER_HOME", home: ".gradle", programs: "gradle java"},
		{home: ".ivy2", programs: "sbt"},
		{home: ".sbt", programs: "sbt"},

		{variable: "NUGET_PACKAGES", home: ".nuget", programs: "dotnet"},
		{home: ".dotnet", programs: "dotnet"},
		{home: ".local/share/NuGet", programs: "dotnet"},
		{home: ".templateengine", programs: "dotnet"},
		{home: ".aspnet", programs: "dotnet"},
		{home: ".microsoft", only: "usersecrets", programs: "dotnet"},

		{variable: "GEM_HOME", home: ".gem", programs: "gem"},
		{home: ".local/share/gem", programs: "gem"},
		{home: ".bundle", programs: "bundle"},

		{variable: "HEX_HOME", home: ".hex", programs: "mix"},
		{variable: "MIX_HOME", home: ".mix", programs: "mix"},
		{variable: "PUB_CACHE", home: ".pub-cache", programs: "dart"},
		{variable: "CCACHE_DIR", home: ".ccache"},
		{variable: "COMPOSER_HOME", home: ".config/composer", programs: "composer"},

		{variable: "NVM_DIR"},
		{variable: "SDKMAN_DIR"},

		// Version managers write to these whenever a shell starts.
		{variable: "PYENV_ROOT", home: ".pyenv", only: "shims"},
		{variable: "RBENV_ROOT", home: ".rbenv", only: "shims"},
		{variable: "NODENV_ROOT", home: ".nodenv", only: "shims"},
		{home: ".local/state/fnm_multishells"},
		{home: ".local/state/mise"},
	}
}

// stockToolchains returns the toolchains of the stock dev container images that
// this image has. The images give them to the user, to add packages without root.
func stockToolchains() []string {
	return slices.DeleteFunc([]string{
		"/usr/local/share/nvm", "/usr/local/share/npm-global", "/usr/local/python", "/usr/local/py-utils",
		"/usr/local/rubies", "/usr/local/rvm", "/usr/local/share/rbenv", "/usr/local/sdkman", "/usr/local/php",
		"/usr/local/conda", "/opt/conda",
	}, func(dir string) bool { return !exists(dir) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// devices returns the devices that programs routinely write to: /dev/null and
// the like, terminals, shared memory and accelerators.
func devices() []string {
	gpus, _ := filepath.Glob("/dev/nvidia*")
	return append(gpus,
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
		"/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm", "/dev/mqueue",
		"/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/kvm")
}

// environment is a list of KEY=value.
type environment []string

func (env environment) get(key string) string { return loginenv.Lookup(env, key) }

// grantable rejects a relative path, and one that contains the home directory, as TMPDIR=$HOME would.
func (env environment) grantable(path string) bool {
	return filepath.IsAbs(path) && !roots.Within(filepath.Clean(path), filepath.Clean(env.get("HOME")))
}

func (env environment) tempDirs() []string {
	var places []string
	for _, key := range []string{"TMPDIR", "XDG_RUNTIME_DIR"} {
		if place := env.get(key); env.grantable(place) {
			places = append(places, place)
		}
	}
	return places
}

func (env environment) locate(c cache) (string, bool) {
	place, _, _ := strings.Cut(env.get(c.variable), ":") // Go writes only to GOPATH's first entry
	if place == "" && c.home != "" {
		place = filepath.Join(env.get("HOME"), c.home)
	}
	place = filepath.Join(place, c.only)
	return place, env.grantable(place)
}

func (env environment) caches(known []cache) []string {
	places := stockToolchains()
	for _, c := range known {
		if place, ok := env.locate(c); ok {
			places = append(places, place)
		}
	}
	return places
}

func (env environment) makeCaches(known []cache) {
	for _, c := range known {
		if place, ok := env.locate(c); ok && slices.ContainsFunc(strings.Fields(c.programs), env.installed) {
			_ = os.MkdirAll(place, 0o755) // if this fails, the toolchain would have failed too
		}
	}
}

func (env environment) installed(program string) bool { return env.find(program) != "" }

// find returns a program's path, or "" if it is not on the PATH.
func (env environment) find(program string) string {
	for _, dir := range filepath.SplitList(env.get("PATH")) {
		if path := filepath.Join(dir, program); exists(path) {
			return path
		}
	}
	return ""
}
