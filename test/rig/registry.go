package rig

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"fmt"
	"net/http"
	"strconv"
)

// Registry returns the routes of a mock registry. A write fails only if the client has gone, so none is checked.
//
//	/npm/    has version 1.0.0 of every package, which exports its name
//	/go/     has the module example.com/lib at v1.0.0
//	/zeros/N has N bytes
func Registry() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/npm/{name}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": %[1]q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": %[1]q, "version": "1.0.0", "dist": {"tarball": %q}}}}`,
			r.PathValue("name"), "https://"+r.Host+r.URL.Path+"/-/1.0.0.tgz")
	})
	mux.HandleFunc("/npm/{name}/-/1.0.0.tgz", func(w http.ResponseWriter, r *http.Request) {
		compressed := gzip.NewWriter(w)
		defer compressed.Close()
		archive := tar.NewWriter(compressed)
		defer archive.Close()
		for _, file := range [][2]string{{"package.json", `{"name": %q, "version": "1.0.0"}`}, {"index.js", "module.exports = %q"}} {
			content := fmt.Sprintf(file[1], r.PathValue("name"))
			_ = archive.WriteHeader(&tar.Header{Name: "package/" + file[0], Mode: 0o644, Size: int64(len(content))})
			fmt.Fprint(archive, content)
		}
	})
	mux.HandleFunc("/go/example.com/lib/@v/{file}", func(w http.ResponseWriter, r *http.Request) {
		const goMod = "module example.com/lib\n"
		switch r.PathValue("file") {
		case "v1.0.0.info":
			fmt.Fprint(w, `{"Version": "v1.0.0"}`)
		case "v1.0.0.mod":
			fmt.Fprint(w, goMod)
		default:
			archive := zip.NewWriter(w)
			defer archive.Close()
			file, _ := archive.Create("example.com/lib@v1.0.0/go.mod")
			fmt.Fprint(file, goMod)
		}
	})
	mux.HandleFunc("/zeros/{size}", func(w http.ResponseWriter, r *http.Request) {
		left, err := strconv.Atoi(r.PathValue("size"))
		w.Header().Set("Content-Length", strconv.Itoa(left))
		for chunk := make([]byte, 64<<10); left > 0 && err == nil; left -= len(chunk) {
			_, err = w.Write(chunk[:min(left, len(chunk))])
		}
	})
	return mux
}
