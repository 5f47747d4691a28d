// Package files_test drives the file tools through the real binary.
package files_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/test/rig"
)

type tree = map[string]string

func serve(t *testing.T, files tree, flags ...string) (s *rig.Session, root string) {
	t.Helper()
	root = rig.Tree(t, files)
	return rig.Local(t, root, flags...), root
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %.2000q\nwant %.2000q", got, want)
	}
}

func paths(names ...string) rig.Args { return rig.Args{"paths": names} }

func replace(path, old, replacement string) rig.Args {
	return rig.Args{"path": path, "edits": []rig.Args{{"oldText": old, "newText": replacement}}}
}

func numbered(format string, from, to int) string {
	var lines strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintf(&lines, format, i)
	}
	return lines.String()
}

func TestReadJoinsFilesAndReportsAFailureInPlace(t *testing.T) {
	s, root := serve(t, tree{"a.txt": "one\n", "d/b.txt": "two", "empty": ""})
	same(t, s.OK(t, "read_multiple_files", paths("a.txt", "empty", root+"/d/b.txt")).String(), "a.txt:\none\n\n---\nempty:\n\n---\n"+root+"/d/b.txt:\ntwo")
	rig.Contains(t, s.OK(t, "read_multiple_files", paths("gone", "d", "../x", "a.txt")).Text,
		"gone:\nNOT_FOUND", "d:\nWRONG_FILE_TYPE", "../x:\nOUTSIDE_ROOTS", "a.txt:\none")
	s.Refused(t, "read_multiple_files", paths("gone"), "NOT_FOUND", "search_files")
	same(t, s.OK(t, "list_allowed_directories", nil).Text, "Allowed directories:\n"+root)
}

func TestReadTakesLinesFromEitherEnd(t *testing.T) {
	s, _ := serve(t, tree{"f": numbered("%d\n", 1, 9)})
	window := func(offset, limit int) rig.Args {
		return rig.Args{"paths": []string{"f"}, "offset": offset, "limit": limit}
	}
	same(t, s.OK(t, "read_multiple_files", window(3, 2)).String(), "f:\n3\n4\n\nf goes on at offset=5.")
	same(t, s.OK(t, "read_multiple_files", window(-2, 5)).String(), "f:\n8\n9\n")
	same(t, s.OK(t, "read_multiple_files", window(-99, 1)).String(), "f:\n1\n\nf goes on at offset=-8.")
	s.Refused(t, "read_multiple_files", window(10, 1), "has 9 lines")
	s.Refused(t, "read_multiple_files", window(1, 0), "limit")
}

func TestCutReadSaysHowToGetTheRestAndBreaksNoCharacter(t *testing.T) {
	long := strings.Repeat("日本語😀", 1000)
	s, _ := serve(t, tree{"f": numbered("línea %d\n", 1, 500) + long + "\nend"}, "--max-reply", "2KiB")
	cut := regexp.MustCompile(`\n\[Cut .* offset=(\d+)(?: column=(\d+))?\.\]$`)
	var whole strings.Builder
	for args := paths("f"); ; {
		reply := s.OK(t, "read_multiple_files", args)
		body := strings.TrimPrefix(reply.Text, "f:\n")
		next := cut.FindStringSubmatch(body)
		if len(reply.String()) > 2048 {
			t.Fatalf("a reply of %d bytes", len(reply.String()))
		} else if next == nil {
			whole.WriteString(body)
			break
		}
		whole.WriteString(strings.TrimSuffix(body, next[0]))
		args["offset"] = next[1]
		if args["column"], _ = strconv.Atoi(next[2]); next[2] == "" {
			whole.WriteString("\n")
		}
	}
	same(t, whole.String(), numbered("línea %d\n", 1, 500)+long+"\nend")
}

func TestFilesShareTheReplyWithoutCrowdingEachOtherOut(t *testing.T) {
	s, _ := serve(t, tree{"huge": numbered("%d\n", 1, 100_000), "most": numbered("%d\n", 1, 5000), "small": "tiny"})
	rig.Contains(t, s.OK(t, "read_multiple_files", paths("huge", "small")).Text, "Read on with offset=", "small:\ntiny")
	rig.Contains(t, s.OK(t, "read_multiple_files", paths("most", "small")).Text, "\n5000\n", "small:\ntiny")
	rig.Contains(t, s.OK(t, "read_multiple_files", paths(strings.Fields(strings.Repeat("huge ", 500))...)).String(), "were not read")
}

func TestImagesAreShownAndOtherBinariesDescribed(t *testing.T) {
	var picture bytes.Buffer
	rig.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	s, _ := serve(t, tree{"shot": picture.String(), "big.png": picture.String() + strings.Repeat("\x00", 4<<20), "a.out": "\x7fELF\x00\x01", "fake.png": "text"})
	reply := s.OK(t, "read_multiple_files", paths("shot", "big.png", "a.out", "fake.png"))
	rig.Contains(t, reply.Text, "not shown. One image may", "a.out:\n[A binary file", "fake.png:\ntext")
	if shown, ok := reply.Content[1].(*mcp.ImageContent); !ok || len(reply.Content) != 2 || shown.MIMEType != "image/png" || !bytes.Equal(shown.Data, picture.Bytes()) {
		t.Errorf("the content is %v", reply.Content)
	}
}

func TestFilesAsPeopleSaveThemReadSearchAndEditLikeCleanOnes(t *testing.T) {
	wide := func(order binary.AppendByteOrder) func(string) string {
		return func(s string) string {
			var out []byte
			for _, unit := range utf16.Encode([]rune("\uFEFF" + s)) {
				out = order.AppendUint16(out, unit)
			}
			return string(out)
		}
	}
	s, root := serve(t, nil)
	for encoding, encode := range map[string]func(string) string{
		"UTF-8": strings.Clone, "UTF-8 with BOM": func(s string) string { return "\uFEFF" + s },
		"UTF-16LE with BOM": wide(binary.LittleEndian), "UTF-16BE with BOM": wide(binary.BigEndian),
	} {
		for endings, newline := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
			lines := func(s string) string { return strings.ReplaceAll(s, "\n", newline) }
			rig.Must(t, os.WriteFile(root+"/f", []byte(encode(lines("héllo\nwörld 😀\nlast"))), 0o644))
			same(t, s.OK(t, "read_multiple_files", paths("f")).String(), "f:\n"+lines("héllo\nwörld 😀\nlast"))
			same(t, s.OK(t, "search_content", rig.Args{"pattern": "^HÉLLO$|😀$|last", "ignoreCase": true}).String(), "f:1:héllo\nf:2:wörld 😀\nf:3:last")
			rig.Contains(t, s.OK(t, "get_file_info", rig.Args{"path": "f"}).Text, "encoding: "+encoding+"\nlineEndings: "+endings)
			s.OK(t, "edit_file", replace("f", "héllo\nwörld", "a\nb\nc"))
			s.OK(t, "write_file", rig.Args{"path": "f", "content": "\nmore", "mode": "append"})
			rig.Holds(t, root+"/f", encode(lines("a\nb\nc 😀\nlast\nmore")))
		}
	}
}

func TestAnotherEncodingIsShownWithANoticeAndKeptByAnEdit(t *testing.T) {
	s, root := serve(t, tree{"f": "a = 1\ncaf\xe9\n"})
	rig.Contains(t, s.OK(t, "read_multiple_files", paths("f")).String(), "caf\uFFFD", "not all UTF-8")
	rig.Contains(t, s.OK(t, "get_file_info", rig.Args{"path": "f"}).Text, "not UTF-8")
	rig.Contains(t, s.OK(t, "edit_file", replace("f", "1", "2")).String(), "+a = 2", "not all UTF-8")
	rig.Holds(t, root+"/f", "a = 2\ncaf\xe9\n")
}

func TestFileInfoNamesUnusualLineEndings(t *testing.T) {
	s, _ := serve(t, tree{"CR": "a\rb\r", "mixed": "a\nb\r\n", "none": "a"})
	for _, endings := range []string{"CR", "mixed", "none"} {
		rig.Contains(t, s.OK(t, "get_file_info", rig.Args{"path": endings}).Text, "lineEndings: "+endings)
	}
}

func TestLoneCRsAreNamedWithAFixThatWorks(t *testing.T) {
	const notice = "old has lone CRs for line ends"
	s, _ := serve(t, tree{"old": "one\rtwo\r", "bar": "1%\r2%\ndone\n", "last": "one\r"})
	rig.Contains(t, s.OK(t, "read_multiple_files", paths("old")).String(), notice)
	s.Refused(t, "read_multiple_files", rig.Args{"paths": "old", "offset": 2}, notice)
	for _, path := range []string{".", "old"} {
		rig.Contains(t, s.OK(t, "search_content", rig.Args{"pattern": "^two$", "path": path}).String(), "No matches", notice)
	}
	s.OK(t, "edit_file", rig.Args{"path": "old", "edits": []rig.Args{{"oldText": "\r", "newText": "\n", "replaceAll": true}}})
	same(t, s.OK(t, "search_content", rig.Args{"pattern": "^two$"}).String(), "old:2:two")
}

func TestPipesAndSocketsAreRefusedOrSkipped(t *testing.T) {
	s, root := serve(t, tree{"f": "text\n"})
	rig.Must(t, syscall.Mkfifo(root+"/pipe", 0o644))
	t.Chdir(root) // A socket's path must be short.
	listener, err := net.Listen("unix", "socket")
	rig.Must(t, err)
	defer listener.Close()
	for _, name := range []string{"pipe", "socket"} {
		s.Refused(t, "read_multiple_files", paths(name, name+"/below"), "WRONG_FILE_TYPE")
		s.Refused(t, "write_file", rig.Args{"path": name, "content": "x"}, "WRONG_FILE_TYPE")
		s.Refused(t, "edit_file", replace(name, "a", "b"), "WRONG_FILE_TYPE")
		s.Refused(t, "search_content", rig.Args{"path": name, "pattern": "a"}, "WRONG_FILE_TYPE")
		s.Refused(t, "directory_tree", rig.Args{"path": name}, "WRONG_FILE_TYPE")
		rig.Contains(t, s.OK(t, "get_file_info", rig.Args{"path": name}).Text, "isDirectory: false\nisFile: false")
	}
	same(t, s.OK(t, "search_content", rig.Args{"pattern": "."}).String(), "f:1:text")
	s.OK(t, "optimize_workspace_context", rig.Args{"workspace_path": root})
}

func TestFileInfoDescribesALinksTargetOnlyInsideTheRoots(t *testing.T) {
	s, root := serve(t, tree{"f": "12345"})
	outside := rig.Tree(t, tree{"other": "1234567"})
	rig.Must(t, os.Chmod(root+"/f", 0o640))
	rig.Must(t, os.Symlink(root+"/f", root+"/in"))
	rig.Must(t, os.Symlink(outside+"/other", root+"/out"))
	rig.Contains(t, s.OK(t, "get_file_info", rig.Args{"path": "in"}).Text, "size: 5\ncreated: ", "isFile: true\npermissions: 640", "linkTarget: "+root+"/f")
	rig.Contains(t, s.OK(t, "get_file_info", rig.Args{"path": "out"}).Text, "isFile: false", "linkTarget: (out of reach)")
	rig.Contains(t, s.OK(t, "get_file_info", rig.Args{"path": "."}).Text, "isDirectory: true")
}

func TestOnlyImagesThatAModelsAPITakesAreSent(t *testing.T) {
	files := tree{}
	for format, encode := range map[string]func(io.Writer, image.Image) error{
		"png":  png.Encode,
		"jpeg": func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) },
		"gif":  func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) },
		"webp": func(w io.Writer, m image.Image) error { // The header of a lossless WebP.
			size := binary.LittleEndian.AppendUint32(nil, uint32(m.Bounds().Dx()-1|(m.Bounds().Dy()-1)<<14))
			_, err := fmt.Fprintf(w, "RIFF\x16\x00\x00\x00WEBPVP8L\x0a\x00\x00\x00\x2f%s\x00\x00\x00\x00\x00", size)
			return err
		},
	} {
		for name, size := range map[string]image.Point{"fits.": {8000, 10}, "tall.": {10, 9000}, "wide.": {8001, 1}} {
			var picture bytes.Buffer
			rig.Must(t, encode(&picture, image.NewGray(image.Rectangle{Max: size})))
			files[name+format] = picture.String()
		}
		files["cut."+format] = files["fits."+format][:len(files["fits."+format])*2/3]
	}
	s, _ := serve(t, files)
	for name := range files {
		reply := s.OK(t, "read_multiple_files", paths(name))
		kind, _, _ := strings.Cut(name, ".")
		rig.Contains(t, reply.Text, map[string]string{"fits": "It follows", "tall": "10 by 9000 pixels", "wide": "8001 by 1 pixels", "cut": "damaged"}[kind])
		if sent := len(reply.Content) > 1; sent != (kind == "fits") {
			t.Errorf("%s was sent: %t", name, sent)
		}
	}
	if reply := s.OK(t, "read_multiple_files", paths(slices.Repeat([]string{"fits.png"}, 21)...)); len(reply.Content) != 1+20 {
		t.Errorf("%d blocks were sent: %s", len(reply.Content), reply)
	}
}
