package config

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// validate checks the rules that parsing does not, and normalizes addresses and paths.
func (s *Settings) validate() *invalidSetting {
	if !strings.Contains(s.Listen, ":") {
		s.Listen = net.JoinHostPort("127.0.0.1", s.Listen)
	}
	_, port, _ := net.SplitHostPort(s.Listen)
	_, portErr := strconv.ParseUint(port, 10, 16)
	for i, origin := range s.AllowOrigins {
		s.AllowOrigins[i] = strings.ToLower(strings.TrimSuffix(origin, "/"))
	}

	if slices.Contains(s.AllowedExtensions, "all") { // The devout server's configuration says "all" for no restriction.
		s.AllowedExtensions = nil
	}

	// Far beyond this, a number of seconds or of mebibytes overflows.
	const maxNumber = 1e9
	const positive, notNegative = "Give a number above zero, up to 1000000000.", "Give a number from 0 to 1000000000."
	for _, rule := range []struct {
		valid bool
		invalidSetting
	}{
		{portErr == nil, invalidSetting{"Listen", "Give a port, or a host and a port such as 127.0.0.1:3001."}},
		{s.Token == "" || mcpserver.ValidToken(s.Token), invalidSetting{"Token", "It goes in URLs, so use only letters, digits and -_.~+=."}},
		{!s.NoAuth || mcpserver.IsLoopback(s.Listen), invalidSetting{"Listen", "With --no-auth, anyone who reached that address could use the tools: listen on 127.0.0.1, or keep the token."}},
		{!slices.ContainsFunc(s.AllowOrigins, notOrigin), invalidSetting{"AllowOrigins", "Give a scheme and a host, such as http://localhost:6274, with no path or wildcard."}},
		{s.Mode == mcpserver.Act || s.Mode == mcpserver.Plan, invalidSetting{"Mode", "Give mcpAct or mcpPlan."}},
		{slices.Contains([]sandbox.Mode{sandbox.Auto, sandbox.Require, sandbox.Off}, s.Sandbox), invalidSetting{"Sandbox", "Give auto, require or off."}},
		{!slices.ContainsFunc(s.PassEnv, notVariableName), invalidSetting{"PassEnv", "Give only the variable's name, such as NPM_TOKEN."}},
		{s.MaxFileSize > 0 && s.MaxFileSize <= 1<<30, invalidSetting{"MaxFileSize", "Give a size from 1 byte to 1GiB."}},
		{s.MaxReply >= 2<<10 && s.MaxReply <= 1<<30, invalidSetting{"MaxReply", "Give at least 2KiB, and at most 1GiB."}},
		{s.MemoryBudget == 0 || s.MemoryBudget >= 16<<20, invalidSetting{"MemoryBudget", "Give at least 16MiB, with its unit, or none."}},
		{s.LowMemoryMB >= 0 && s.LowMemoryMB <= maxNumber, invalidSetting{"LowMemoryMB", notNegative}},
		{s.LowDiskMB >= 0 && s.LowDiskMB <= maxNumber, invalidSetting{"LowDiskMB", notNegative}},
		{s.HighCPUPercent > 0 && s.HighCPUPercent <= maxNumber, invalidSetting{"HighCPUPercent", positive}},
		{s.ScanMaxFiles > 0 && s.ScanMaxFiles <= maxNumber, invalidSetting{"ScanMaxFiles", positive}},
		{s.ScanMaxSeconds > 0 && s.ScanMaxSeconds <= maxNumber, invalidSetting{"ScanMaxSeconds", positive}},
	} {
		if !rule.valid {
			return &rule.invalidSetting
		}
	}

	for _, paths := range [][]string{s.Roots, s.Writable, s.Readable, s.ScanRoots} {
		for i := range paths {
			paths[i] = absolute(paths[i])
		}
	}
	if s.StateDir != "" {
		s.StateDir = absolute(s.StateDir)
	}
	return nil
}

func notVariableName(name string) bool { return name == "" || strings.ContainsAny(name, "=$* ") }

func notOrigin(origin string) bool {
	u, err := url.Parse(origin)
	return err != nil || u.Host == "" || strings.Contains(u.Host, "*") || origin != u.Scheme+"://"+u.Host
}

// absolute makes a path absolute and expands ~, because no shell has done so when the path
// comes from a client's JSON. A path that cannot be resolved is returned unchanged, and fails
// where it is used.
func absolute(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = home + path[1:]
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// WithRoots returns the settings with the current directory as their root, if
// they name none. It is a step of its own because commands that only talk to
// the daemon work from anywhere.
func (s Settings) WithRoots() (Settings, error) {
	if len(s.Roots) > 0 {
		return s, nil
	}
	const next = "Name the workspace with --root DIR."
	cwd, err := os.Getwd()
	if err != nil {
		return s, fault.New(fault.InvalidSetting, "cannot tell the current directory: %w", err).Next(next)
	}
	if resolved, _ := filepath.EvalSymlinks(cwd); resolved == "/" {
		return s, fault.New(fault.InvalidSetting, "the current directory is /, which is never taken as the root by default").Next(next)
	}
	s.Roots = []string{cwd}
	return s, nil
}
