package agentcli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// CannotLockDown means that the installed version of a CLI lacks what the lock-down relies on.
const CannotLockDown fault.Code = "CANNOT_LOCK_DOWN"

// Installed is a CLI on this machine that has passed the checks of Find.
type Installed struct {
	CLI
	Path, Version string
	// limit is the time limit of each question to it.
	limit time.Duration
}

// description is what a CLI prints for --version and --help.
type description struct{ Version, Help string }

var (
	versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)
	longFlag      = regexp.MustCompile(`--[\w-]+`)
)

// Find looks for the CLI on the PATH, and refuses it if it is too old or lacks a switch.
func (c CLI) Find(ctx context.Context, limit time.Duration, cacheDir string) (Installed, error) {
	i := Installed{CLI: c, Path: program.Find(c.Name), limit: limit}
	if i.Path == "" {
		return i, fault.New(program.Unavailable, "%s is not installed: there is no %s on the PATH", c.Title, c.Name).
			Next("Install it with `npm install -g %s`, and log in.", c.npmPackage)
	}
	described, err := i.describe(ctx, cacheDir)
	if err != nil {
		return i, err
	}
	if i.Version = versionNumber.FindString(described.Version); i.Version == "" {
		return i, fault.New(CannotLockDown, "%s gives its version as %.80q, so it cannot be locked down", i.Path, described.Version).
			Next("Check that it is %s.", c.Title)
	}
	if slices.Compare(versionParts(i.Version), versionParts(c.Tested)) < 0 {
		return i, i.refuse("it is older than " + c.Tested)
	}
	listed := longFlag.FindAllString(described.Help, -1)
	for _, flag := range c.switches {
		if !slices.Contains(listed, flag) {
			return i, i.refuse("it has no " + flag)
		}
	}
	return i, nil
}

func versionParts(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // It has matched versionNumber.
		parts = append(parts, number)
	}
	return parts
}

func (i Installed) refuse(reason string) error {
	return fault.New(CannotLockDown, "%s %s cannot be locked down: %s", i.Title, i.Version, reason).
		Next("Install a version that can, with `npm install -g %s@%s`.", i.npmPackage, i.Tested)
}

func (i Installed) describe(ctx context.Context, cacheDir string) (described description, err error) {
	cached := i.cacheName()
	if text, err := os.ReadFile(filepath.Join(cacheDir, cached)); err == nil && json.Unmarshal(text, &described) == nil {
		return described, nil
	}
	// The current folder may be a project, whose settings a CLI loads even to print its help.
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return described, err
	}
	var group errgroup.Group
	for flag, answer := range map[string]*string{"--version": &described.Version, "--help": &described.Help} {
		group.Go(func() (err error) {
			*answer, err = i.ask(ctx, cacheDir, flag)
			return err
		})
	}
	if err := group.Wait(); err != nil || cached == "" {
		return described, err
	}
	return described, writeFile(cacheDir, cached, toJSON(described))
}

// cacheName returns a file name that changes when the CLI is upgraded, or "" if the CLI must be
// asked every time. Only a file of npm's is sure to change: a version manager's shim does not.
func (i Installed) cacheName() string {
	path, err := filepath.EvalSymlinks(i.Path)
	if err != nil || !i.slowToStart || !strings.Contains(filepath.ToSlash(path), "/node_modules/"+i.npmPackage+"/") {
		return ""
	}
	script, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	// The script imports the rest of the program by names that hold hashes of their content.
	return fmt.Sprintf("%s-v1-%.12x.json", i.Name, sha256.Sum256(script))
}

// ask runs the CLI in dir, and returns what it printed.
func (i Installed) ask(ctx context.Context, dir string, args ...string) (string, error) {
	result, err := program.Capture(ctx, program.Call{Path: i.Path, Args: args, Dir: dir, Limit: i.limit})
	if err == nil && result.Code != 0 {
		err = fault.New(CannotLockDown, "%s cannot be locked down: asked what it can do, it exited with %d: %s", i.Title, result.Code, result.ErrorSummary).
			Next("Check that `%s` works.", i.Name)
	}
	return result.Text(), err
}
