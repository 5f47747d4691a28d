// Package login finds the environment that the user has in a terminal.
//
// An agent that a container's entrypoint started has not run the user's
// profile, and so lacks whatever nvm, pyenv, rustup and the like put there.
// The package runs nothing itself: it says what to run and reads the answer.
package login

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// fence sets the environment apart from whatever a profile prints.
const fence = "--bulkhead-environment--"

// Shell returns the user's login shell, or "" if the user has not chosen one.
// useradd gives everybody sh, and such users get bash in an editor's terminal.
func Shell() string {
	shell := os.Getenv("SHELL")
	if shell == "" {
		passwd, _ := os.ReadFile("/etc/passwd") // os/user does not give the shell
		for line := range strings.Lines(string(passwd)) {
			if field := strings.Split(strings.TrimSpace(line), ":"); len(field) == 7 && field[2] == strconv.Itoa(os.Getuid()) {
				shell = field[6]
				break
			}
		}
	}
	if _, err := os.Stat(shell); err != nil || slices.Contains([]string{"nologin", "false", "sh"}, filepath.Base(shell)) {
		return ""
	}
	return shell
}

// Probes returns the commands that print the login environment, best first.
// Version managers mostly install themselves in the files of interactive
// shells, but such a file may also replace the shell with tmux or another.
func Probes(shell string) [][]string {
	script := "printf %s " + fence + "; command cat /proc/self/environ; printf %s " + fence
	return [][]string{{shell, "-l", "-i", "-c", script}, {shell, "-l", "-c", script}}
}

// Merge lays the environment in a probe's output over the one that the probe
// was given. It reports false if the output holds none.
func Merge(given []string, output string) ([]string, bool) {
	_, output, _ = strings.Cut(output, fence)
	output, _, whole := strings.Cut(output, fence)
	if !whole || output == "" {
		return given, false
	}
	var merged []string
	for entry := range strings.SplitSeq(strings.TrimSuffix(output, "\x00"), "\x00") {
		switch key, value, _ := strings.Cut(entry, "="); key {
		case "_", "PWD", "OLDPWD", "SHLVL", "PS1": // these describe the probe's own shell
		case "PATH":
			merged = append(merged, "PATH="+mergePath(pathOf(given), filepath.SplitList(value)))
		default:
			merged = append(merged, entry)
		}
	}
	return merged, true
}

func pathOf(env []string) []string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			return filepath.SplitList(value)
		}
	}
	return nil
}

// mergePath puts back what the profile dropped. Debian's /etc/profile resets
// PATH, losing what the image added with ENV. Each lost directory goes before
// the one that followed it, so an image's virtualenv still beats /usr/bin and
// the user's version manager beats both.
func mergePath(given, login []string) string {
	at := len(login)
	for _, dir := range slices.Backward(given) {
		if i := slices.Index(login, dir); i >= 0 {
			at = min(at, i)
		} else {
			login = slices.Insert(login, at, dir)
		}
	}
	return strings.Join(login, ":")
}
