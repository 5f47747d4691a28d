package guest

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"regexp"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Snapshot is the state of a workspace's project, as git in the workspace reports it.
type Snapshot struct {
	// Head is the commit that is checked out, or "" if there is none.
	Head string
	// Tree holds every file that git does not ignore, whether it is committed or not.
	Tree string
	// Commits are "HASH SUBJECT", newest first.
	Commits []string
	// LeftOut names what Tree could not hold: files that cannot be read, changes inside
	// submodules, repositories that lie in the project, and content that Git LFS has stored.
	LeftOut []string
}

// SnapshotRequest says which objects a snapshot should bring.
type SnapshotRequest struct {
	// Dir is the project's folder in the container.
	Dir string
	// Since is the commit after which commits are listed. If it is empty, all of them are.
	Since string
	// WithHistory asks for the objects of Head as well as those of Tree.
	WithHistory bool
	// Have lists the commits and trees whose objects the receiver has already.
	Have []string
}

// takeSnapshot prints the four fields of a Snapshot, each ended by a NUL, and then a pack. It uses
// an index and an object folder of its own, so it changes nothing in the repository. A folder
// that is not a repository gets an empty one for the time of the script.
const takeSnapshot = findRepository + `set -e
git() {
  command git -c safe.directory="$top" -c core.fsmonitor=false -c core.splitIndex=false -c core.safecrlf=false \
    -c core.hooksPath=/dev/null -c core.quotePath=false ${pointers:+-c "$pointers"} "$@"
}
pointers=
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "${top:=$PWD}"
if ! git rev-parse --git-dir >/dev/null 2>&1; then
  git init --quiet --bare "$scratch/git"
  export GIT_DIR="$scratch/git" GIT_WORK_TREE="$top"
fi
mkdir -p "$scratch/objects/info"
(cd "$(git rev-parse --git-path objects)" && pwd) >"$scratch/objects/info/alternates"
index=$(git rev-parse --git-path index)
[ ! -f "$index" ] || cp -p "$index" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index" GIT_OBJECT_DIRECTORY="$scratch/objects"

# The host may have filled in LFS files. Without Git LFS here, this filter turns them back into their pointers.
export LFS_OBJECTS="$(git rev-parse --git-path lfs)/objects" LFS_COPY="$scratch/content"
has_lfs=$(find "$LFS_OBJECTS" -type f 2>/dev/null | head -n 1)
clean='cat >"$LFS_COPY"; oid=$(sha256sum <"$LFS_COPY" | cut -c 1-64); set -- "$LFS_OBJECTS"/*/*/"$oid"
[ -f "$1" ] || exec cat "$LFS_COPY"
echo version https://git-lfs.github.com/spec/v1; echo "oid sha256:$oid"; echo size $(wc -c <"$1")'
[ -z "$has_lfs" ] || git config filter.lfs.clean >/dev/null || pointers="filter.lfs.clean=$clean"

head=$(git rev-parse --quiet --verify 'HEAD^{commit}') || head=
: >"$scratch/left"
git add --all --ignore-errors || { [ $? = 1 ] && git ls-files --others --exclude-standard >"$scratch/left"; } || exit
git diff-files --name-only --ignore-submodules=none >>"$scratch/left"
git ls-files --stage | sed -n 's/^160000 [^ ]* 0.//p' | while IFS= read -r path; do
  [ -d "$path" ] && [ ! -d "$path/.git" ] || printf '%s\n' "$path"
done >>"$scratch/left"
tree=$(git write-tree)
if [ -n "$1" ] && [ -n "$has_lfs" ]; then
  git diff-tree -r --name-only --find-renames --diff-filter=AM -G'^oid sha256:' "$1" "$tree" >>"$scratch/left"
fi
printf '%s\0%s\0' "$head" "$tree"
[ -z "$head" ] || git log --no-show-signature --ignore-missing --max-count=10000 --format='%H %<(200,trunc)%s' "$head" ${1:+"^$1"} --
printf '\0'
sort -u "$scratch/left" | head -n 1000
printf '\0'
git rev-list --objects --ignore-missing --stdin "$tree" ${2:+$head} >"$scratch/wanted"
git pack-objects --quiet --stdout <"$scratch/wanted"`

var objectHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Snapshot asks git in the workspace for the project's state, and passes the pack that holds
// its objects to receive. The workspace can put anything in that pack, so receive must check it.
func (g Guest) Snapshot(ctx context.Context, request SnapshotRequest, receive func(snapshot Snapshot, pack io.Reader) error) error {
	ctx, cancel := program.WithTimeout(ctx, g.Limits.Build, "git in the workspace")
	defer cancel()
	var have strings.Builder
	for _, object := range request.Have {
		have.WriteString("^" + object + "\n")
	}
	history := ""
	if request.WithHistory {
		history = "yes"
	}

	output, toOutput := io.Pipe()
	received := make(chan error, 1)
	go func() {
		stream := bufio.NewReaderSize(output, program.MaxOutput)
		snapshot, err := readSnapshot(stream)
		if err == nil {
			err = receive(snapshot, stream)
		}
		output.CloseWithError(err)
		received <- err
	}()
	var stderr program.Tail
	code, err := g.Exec(ctx, Command{
		Argv: []string{"sh", "-c", takeSnapshot, "sh", request.Since, history}, Dir: request.Dir,
		Stdin: strings.NewReader(have.String()), Stdout: toOutput, Stderr: &stderr,
	})
	toOutput.CloseWithError(err)
	receiveErr := <-received
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		// A receiver that gives up also breaks the stream, so its error is the cause.
		return cmp.Or(receiveErr, err)
	}
	return cmp.Or(gitFailed("read the project with git", program.Result{Code: code, ErrorSummary: stderr.Summary()}, nil), receiveErr)
}

func readSnapshot(stream *bufio.Reader) (Snapshot, error) {
	invalid := fault.New(program.Failed, "git in the workspace did not describe the project").Next("Check that `git status` works there, with `hostctl exec`.")
	var fields [4]string
	for i := range fields {
		field, err := stream.ReadSlice(0)
		if err == io.EOF || err == bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns these two as they are.
			return Snapshot{}, invalid
		} else if err != nil {
			return Snapshot{}, err
		}
		fields[i] = string(field[:len(field)-1])
	}
	snapshot := Snapshot{Head: fields[0], Tree: fields[1], Commits: trimmedLines(fields[2]), LeftOut: trimmedLines(fields[3])}
	if !objectHash.MatchString(snapshot.Tree) || (snapshot.Head != "" && !objectHash.MatchString(snapshot.Head)) {
		return Snapshot{}, invalid
	}
	return snapshot, nil
}

func trimmedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}
