package loginenv

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// maxInputs bounds how many files are watched.
const maxInputs = 256

// clockTick bounds how far a file's timestamp lags behind the clock.
const clockTick = 20 * time.Millisecond

// input is a file or directory that a profile's result depends on.
type input struct {
	path string
	busy bool // only whether it exists matters
	seen fileState
}

// fileState is zero for a file that does not exist.
type fileState struct {
	inode   uint64
	size    int64
	changed syscall.Timespec
}

func (in input) state() fileState {
	var stat syscall.Stat_t
	switch {
	case syscall.Stat(in.path, &stat) != nil:
		return fileState{}
	case in.busy:
		return fileState{inode: stat.Ino}
	}
	return fileState{stat.Ino, stat.Size, stat.Ctim}
}

type inputs []input

func (all inputs) changed() bool {
	return slices.ContainsFunc(all, func(in input) bool { return in.state() != in.seen })
}

func (all inputs) changedSince(start time.Time) bool {
	return slices.ContainsFunc(all, func(in input) bool { return start.Sub(time.Unix(in.seen.changed.Unix())) < clockTick })
}

// tracedPath matches an absolute path in a shell's trace: either a word in
// quotes, or a plain word or part of a list such as PATH.
var tracedPath = regexp.MustCompile(`'(/[^':\n]+)'|[ =:'](/[^\s:'"]+)`)

// findInputs lists the shell's startup files, and each path that the trace shows
// the profile to have used. That covers a file that it sources, and a test such
// as `[ -d ~/.local/bin ]`, whichever version manager wrote them. Fish is not traced, so only its
// startup files are listed.
func findInputs(result profile, opts Options) inputs {
	home := Lookup(result.env, "HOME")
	paths := append(startupFiles(home, result.env), opts.SavedFile, passwdFile)
	for _, match := range tracedPath.FindAllStringSubmatch(result.trace, -1) {
		paths = append(paths, match[1]+match[2])
	}
	busy := append([]string{"/", "/tmp", "/var/tmp", "/run", home, home + "/.cache", Lookup(result.env, "TMPDIR")}, opts.BusyDirs...)
	var found inputs
	known := map[string]bool{}
	for _, path := range paths {
		if path = filepath.Clean(path); !known[path] && worthWatching(path) && len(found) < maxInputs {
			known[path] = true
			in := input{path: path, busy: slices.Contains(busy, path)}
			in.seen = in.state()
			found = append(found, in)
		}
	}
	return found
}

// worthWatching leaves out the kernel's files, shell history, and the many files of system packages.
func worthWatching(path string) bool {
	return filepath.IsAbs(path) && !strings.HasSuffix(path, "history") &&
		!slices.ContainsFunc([]string{"/proc/", "/sys/", "/dev/", "/usr/share/", "/usr/lib/"}, func(dir string) bool { return strings.HasPrefix(path, dir) })
}

// startupFiles are those that the user's shell reads by itself, so no trace names them.
func startupFiles(home string, env []string) []string {
	switch filepath.Base(userShell()) {
	case "zsh":
		var files []string
		for _, name := range []string{"zshenv", "zprofile", "zshrc", "zlogin"} {
			files = append(files, "/etc/"+name, "/etc/zsh/"+name, cmp.Or(Lookup(env, "ZDOTDIR"), home)+"/."+name)
		}
		return files
	case "fish":
		own := cmp.Or(Lookup(env, "XDG_CONFIG_HOME"), home+"/.config") + "/fish"
		return []string{"/etc/fish/config.fish", "/etc/fish/conf.d", own + "/config.fish", own + "/conf.d", own + "/fish_variables"}
	}
	return []string{
		"/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", Lookup(env, "ENV"),
		home + "/.bash_profile", home + "/.bash_login", home + "/.profile", home + "/.bashrc",
	}
}
