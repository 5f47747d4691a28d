package loginenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// profileTimeout bounds each run of the user's profile.
const profileTimeout = 10 * time.Second

// delimiter separates the environment from whatever else a profile prints.
const delimiter = "--bulkhead-environment--"

// Output is what one run of the login shell printed.
type Output struct {
	Stdout, Stderr string
	TimedOut       bool
}

// RunFunc runs a program to its end, with exactly the given environment.
type RunFunc func(args, env []string, timeout time.Duration) (Output, error)

// profile is the result of running the user's profile.
type profile struct {
	env     []string
	trouble string // why env lacks some or all of what the profile sets
	trace   string // the commands that the profile ran, as the shell's -x prints them
}

// runProfile tries an interactive shell first, because version managers mostly
// install themselves in its files. Such a file may also replace the shell with
// tmux or the like, so a plain login shell is tried next.
func runProfile(run RunFunc, env []string) profile {
	shell, p := userShell(), profile{env: env}
	if !p.start(run, shell, "-l", "-i") {
		p.start(run, shell, "-l")
		return p
	}
	// An editor's terminal reads .bashrc, which a login shell does only if a profile says so.
	bashrc := Lookup(p.env, "HOME") + "/.bashrc"
	if _, err := os.Stat(bashrc); err == nil && filepath.Base(shell) == "bash" && !strings.Contains(p.trace, bashrc) {
		p.start(run, shell, "-i")
	}
	return p
}

// start runs the shell with p's environment and takes over the one that results.
// It reports whether there was one.
func (p *profile) start(run RunFunc, shell string, options ...string) bool {
	script := "printf %s " + delimiter + "; command cat /proc/self/environ; printf %s " + delimiter
	if slices.Contains([]string{"bash", "zsh", "sh", "dash", "ash", "ksh"}, filepath.Base(shell)) {
		// The script turns tracing off again, so that an exported SHELLOPTS does not pass it on.
		options, script = append(options, "-x"), "set +x; "+script
	}
	output, err := run(slices.Concat([]string{shell}, options, []string{"-c", script}), p.env, profileTimeout)
	p.trace += output.Stderr
	merged, found := merge(p.env, output.Stdout)
	switch {
	case found:
		p.env = merged
	case err != nil:
		p.trouble = err.Error()
	case output.TimedOut:
		p.trouble = "the profile of " + shell + " takes longer than " + profileTimeout.String()
	default:
		p.trouble = "the profile of " + shell + " exits before it runs a command"
	}
	return found
}

// userShell returns the user's login shell. useradd gives everybody sh, and
// such users get bash in an editor's terminal, so they get it here too.
func userShell() string {
	shell := os.Getenv("SHELL")
	if shell == "" {
		passwd, _ := os.ReadFile(passwdFile) // os/user does not give the shell
		for line := range strings.Lines(string(passwd)) {
			if field := strings.Split(strings.TrimSpace(line), ":"); len(field) == 7 && field[2] == strconv.Itoa(os.Getuid()) {
				shell = field[6]
				break
			}
		}
	}
	if _, err := os.Stat(shell); err == nil && !slices.Contains([]string{"nologin", "false", "sh"}, filepath.Base(shell)) {
		return shell
	}
	if bash, err := exec.LookPath("bash"); err == nil {
		return bash
	}
	return "/bin/sh"
}

const passwdFile = "/etc/passwd"

// describesShell reports whether a variable is about one shell, and means nothing to another.
func describesShell(key string) bool {
	return slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL", "PS1"}, key)
}

// merge returns the environment in a login shell's output, with the PATH that
// the shell was given merged in. It reports false if the output holds none.
func merge(given []string, output string) (merged []string, found bool) {
	_, output, _ = strings.Cut(output, delimiter)
	output, _, found = strings.Cut(output, delimiter)
	if !found || output == "" {
		return nil, false
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(output, "\x00"), "\x00") {
		if key, value, _ := strings.Cut(entry, "="); key == "PATH" {
			merged = append(merged, "PATH="+mergePath(filepath.SplitList(Lookup(given, "PATH")), filepath.SplitList(value)))
		} else if !describesShell(key) {
			merged = append(merged, entry)
		}
	}
	return merged, true
}

// mergePath puts back what the profile dropped. Debian's /etc/profile resets
// PATH, losing what the image added with ENV. Each lost directory goes before
// the one that followed it, so an image's virtualenv still comes before
// /usr/bin, and the user's version manager before both.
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
