package backend

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"bulkhead/hostctl/internal/docker"
)

var (
	// wslShare matches the Windows path of a file in a WSL distribution, such as \\wsl.localhost\Ubuntu\home.
	wslShare = regexp.MustCompile(`(?i)^\\\\wsl(?:\.localhost|\$)\\([^\\]+)(\\.*)$`)
	// drivePath matches a path such as C:\code.
	drivePath = regexp.MustCompile(`^([A-Za-z]):(\\.*)$`)
	// desktopPrefix is where Docker Desktop's virtual machine sees the host's files.
	desktopPrefix = regexp.MustCompile(`^/(host_mnt|run/desktop/mnt/host)/`)
)

func withSlashes(windowsPath string) string { return strings.ReplaceAll(windowsPath, `\`, "/") }

// labelledPath returns the path on this machine for a path in a container's
// label. VS Code on Windows writes Windows paths there, also for a WSL folder.
// The path of a folder in another distribution is left as it is.
func labelledPath(label string) string {
	distribution := os.Getenv("WSL_DISTRO_NAME")
	if distribution == "" {
		return label
	}
	if parts := wslShare.FindStringSubmatch(label); parts != nil && strings.EqualFold(parts[1], distribution) {
		return withSlashes(parts[2])
	}
	if parts := drivePath.FindStringSubmatch(label); parts != nil {
		return "/mnt/" + strings.ToLower(parts[1]) + withSlashes(parts[2])
	}
	return label
}

// mountedAt returns a host folder's path in a container, or "" if it has none.
func mountedAt(folder string, mounts []docker.Mount) string {
	return path.Join(mountOf(folder, mounts))
}

// mountOf finds the mount of a host folder or of its nearest parent, and the
// folder's path below that.
func mountOf(folder string, mounts []docker.Mount) (target, below string) {
	for dir := normalize(folder); path.IsAbs(dir) && dir != "/"; dir, below = path.Dir(dir), path.Join(path.Base(dir), below) {
		for _, mount := range mounts {
			if source := normalize(mount.Source); source == dir || "/mnt"+source == dir || isDesktopMountOf(source, dir) {
				return mount.Target, below
			}
		}
	}
	return "", ""
}

// isDesktopMountOf recognises Docker Desktop's name for a mounted WSL folder, which is a hash of its path.
func isDesktopMountOf(source, dir string) bool {
	return strings.HasPrefix(source, "/wsl/docker-desktop-bind-mounts/") && path.Base(source) == fmt.Sprintf("%x", sha256.Sum256([]byte(dir)))
}

// normalize gives a host path one spelling, whether it came from the host or from
// Docker Desktop. C:\code becomes /c/code, which WSL sees as /mnt/c/code.
func normalize(hostPath string) string {
	if parts := wslShare.FindStringSubmatch(hostPath); parts != nil {
		return withSlashes(parts[2])
	}
	if parts := drivePath.FindStringSubmatch(hostPath); parts != nil {
		return "/" + strings.ToLower(parts[1]) + withSlashes(parts[2])
	}
	return desktopPrefix.ReplaceAllString(filepath.ToSlash(hostPath), "/")
}
