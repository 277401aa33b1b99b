// Package input reads the manifests that users hand to atollctl, as kubectl would read them: YAML or JSON,
// several documents to a file, and Lists. It forgives what editors add: a byte order mark, UTF-16, CRLF,
// comments and empty documents.
package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/util/text"
)

// The limits hold for all the files of one command together.
const (
	maxBytes   = 64 << 20
	maxObjects = 20000
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// extensions are those of the files that are read in a folder, hidden ones too.
var extensions = []string{"yaml", "yml", "json"}

// Object is a manifest with a kind and a version.
type Object struct {
	*unstructured.Unstructured
	// Place is its file and document, as in "teams.yaml, document 2 (line 14)".
	Place string
}

// Errorf returns an error that says where the object is.
func (o Object) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", o.Place, text.Message(strings.TrimSuffix(o.GetKind()+"/"+o.GetName(), "/")), fmt.Errorf(format, args...))
}

// Reader reads files, folders and standard input.
type Reader struct {
	In io.Reader
	// Recursive includes the folders in a folder.
	Recursive bool
	// Warn is told of what kubectl would accept, but the author can't have meant.
	Warn func(format string, args ...any)

	bytes   int
	objects []Object
}

// AddFlags gives cmd the flags -f, which sets paths, and -R.
func (r *Reader) AddFlags(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringSliceVarP(paths, "filename", "f", nil, "A file, a folder of .yaml, .yml and .json files, or - for standard input. Repeatable.")
	cmd.Flags().BoolVarP(&r.Recursive, "recursive", "R", false, "Read subfolders too.")
	_ = cmd.MarkFlagFilename("filename", extensions...) // fails only for an unknown flag
}

// Read returns the objects in order. It stops at the first file with a fault, and fails if there is no object.
func (r *Reader) Read(paths ...string) ([]Object, error) {
	for _, path := range paths {
		if err := r.readPath(path); err != nil {
			return nil, err
		}
	}
	if len(r.objects) == 0 {
		hint := ""
		if slices.ContainsFunc(paths, isFolder) {
			hint = fmt.Sprintf("; only .%s files are read, and subfolders only with --recursive", strings.Join(extensions, ", ."))
		}
		return nil, fmt.Errorf("there is no object in %s%s", strings.Join(paths, ", "), hint)
	}
	return r.objects, nil
}

// Covers reports whether reading paths takes in a file, or would once the file exists.
func (r *Reader) Covers(paths []string, file string) bool {
	names := func(file string) bool {
		target, err := os.Stat(file)
		return err == nil && slices.ContainsFunc(paths, func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && os.SameFile(info, target)
		})
	}
	absolute, err := filepath.Abs(file)
	if names(file) || err != nil || !hasExtension(file) {
		return names(file)
	}
	folder := filepath.Dir(absolute)
	for r.Recursive && !names(folder) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
	return names(folder)
}

func hasExtension(path string) bool {
	return slices.Contains(extensions, strings.TrimPrefix(filepath.Ext(path), "."))
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (r *Reader) readPath(path string) error {
	if path == Stdin {
		return r.readStream("standard input", r.In)
	}
	if !isFolder(path) {
		return r.readFile(path)
	}
	// The trailing separator makes the walk follow a link that the user has named.
	root := filepath.Clean(path) + string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		switch {
		case entry.IsDir() && !r.Recursive:
			if inside, _ := os.ReadDir(path); slices.ContainsFunc(inside, func(e fs.DirEntry) bool { return hasExtension(e.Name()) }) {
				r.Warn("%s is not read: give --recursive for subfolders", path)
			}
			return fs.SkipDir
		case entry.IsDir(), !hasExtension(path):
			return nil
		}
		return r.readFile(path)
	})
}

func (r *Reader) readFile(path string) error {
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", path, pathErr.Err)
	}
	defer file.Close()
	return r.readStream(path, file)
}

func (r *Reader) readStream(name string, stream io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(stream, int64(maxBytes-r.bytes)+1))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if r.bytes += len(data); r.bytes > maxBytes {
		return fmt.Errorf("%s: the files take more than %d MiB; give fewer at a time", name, maxBytes>>20)
	}
	return r.decode(name, data)
}
