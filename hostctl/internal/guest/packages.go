package guest

import (
	"context"
	"io"
	"regexp"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

const maxPackages = 50

var (
	// A name cannot end in a dash, with which apt-get would remove the package.
	packageName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9+._-]{0,126}[A-Za-z0-9+]$|^[A-Za-z]$`)
	packageFile = regexp.MustCompile(`(?i)\.([du]?deb|rpm|apk|changes|dsc)$`)
)

// installPackages runs the first package manager that it finds. Without Pattern-Only, apt-get
// would take an unknown name that has a dot or a plus for a regular expression.
const installPackages = `has() { command -v "$1" >/dev/null; }
if has apt-get; then
  apt-get -qq update
  exec apt-get -qq install --no-install-recommends --no-remove -o APT::Cmd::Pattern-Only=true -o Dpkg::Use-Pty=0 "$@"
fi
has apk && exec apk add --no-cache "$@"
for manager in dnf microdnf yum; do has "$manager" && exec "$manager" install -y "$@"; done
has zypper && exec zypper --non-interactive install "$@"
echo 'the image has none of apt-get, apk, dnf, microdnf, yum and zypper' >&2
exit 1`

// CheckPackageNames refuses anything that a package manager could take for an option, a path or a URL.
func CheckPackageNames(names []string) error {
	if len(names) == 0 || len(names) > maxPackages {
		return fault.New(fault.InvalidArgument, "%d packages were named", len(names)).Next("Name 1 to %d.", maxPackages)
	}
	for _, name := range names {
		if !packageName.MatchString(name) || packageFile.MatchString(name) {
			return fault.New(fault.InvalidArgument, "%.200q is not the name of a package", name).
				Next("Give names such as libssl-dev, with no option, version, path or URL.")
		}
	}
	return nil
}

// InstallPackages installs packages as root, with the image's own package manager. They last only
// as long as the container.
func (g Guest) InstallPackages(ctx context.Context, names []string, output io.Writer) error {
	if err := CheckPackageNames(names); err != nil {
		return err
	}
	ctx, cancel := program.WithTimeout(ctx, g.Limits.Build, "the package manager")
	defer cancel()
	// The workspace's folder, home and PATH are left out, since the model can put files there.
	code, err := g.Route.Run(ctx, Command{
		Argv: append([]string{"/bin/sh", "-c", installPackages, "sh"}, names...), User: Root, Dir: "/",
		Env:    append([]string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"}, g.ProxyEnv...),
		Stdout: output, Stderr: output,
	})
	if err == nil && code != 0 {
		err = fault.New(program.Failed, "the package manager exited with %d", code).Next("Check the names against its output.")
	}
	return err
}
