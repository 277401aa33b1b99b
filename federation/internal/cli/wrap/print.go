package wrap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// maxClientSideBytes is the size of the largest object that client-side apply can store in its
// last-applied-configuration annotation. It leaves 1 KiB for other annotations.
const maxClientSideBytes = apivalidation.TotalAnnotationSizeLimitB - 1<<10

// print writes the output. The origins come before the sources, so that they already exist when those are applied.
// file is nil unless --update is given.
func (o *options) print(r *result, file *sourceFile) (err error) {
	var printed, withheld []any
	var secretNames []string
	for _, origin := range r.origins {
		document := origin.Document(origin.Namespace)
		isSecret := origin.GroupKind == manifest.Secret
		if isSecret {
			name := origin.Ref
			if !o.addon.enabled {
				name.Namespace = "" // a workload has only one
			}
			secretNames = append(secretNames, name.String())
		}
		if isSecret && (o.omitSecrets || o.secretsFile != "") {
			withheld = append(withheld, document)
		} else {
			printed = append(printed, document)
		}
	}
	save := func() error { return nil }
	if file == nil {
		for _, s := range r.sources {
			printed = append(printed, s.Object)
		}
	} else {
		printed, save, err = file.update(r, printed)
	}
	if err != nil {
		return err
	}
	output, err := o.encode(printed)
	if err != nil {
		return err
	}
	if o.secretsFile != "" && len(withheld) > 0 {
		if err := o.writeSecrets(withheld); err != nil {
			return err
		}
	}
	if err := save(); err != nil {
		return err
	}
	if _, err := o.env.Out.Write(output); err != nil {
		return err
	}
	o.reportSecrets(secretNames)
	o.reportLargeObjects(r)
	return nil
}

// reportSecrets explains where the Secrets were written, and what the user must do with them.
func (o *options) reportSecrets(secretNames []string) {
	if len(secretNames) == 0 {
		if o.secretsFile != "" {
			o.env.Note("the input has no Secret, so %s was not written", o.secretsFile)
		}
		return
	}
	names := text.List(secretNames)
	switch {
	case o.secretsFile != "":
		o.env.Note("%s contains %s; apply it to the host too", o.secretsFile, names)
	case o.omitSecrets && o.addon.enabled:
		o.env.Note("the host needs %s, labelled %s=true", names, v1alpha1.LabelCopy)
	case o.omitSecrets:
		o.env.Note("the host needs %s in the workload's namespace, labelled %s=true", names, v1alpha1.LabelCopy)
	default:
		o.env.Note("the output contains the data of %s; to store it in Git, give --secrets-file or --omit-secrets", names)
	}
}

// reportLargeObjects warns if an object needs server-side apply, whether it was printed or written to a file.
func (o *options) reportLargeObjects(r *result) {
	largest := 0
	measure := func(object any) {
		raw, _ := json.Marshal(object) // it has been encoded before
		largest = max(largest, len(raw))
	}
	for _, s := range r.sources {
		measure(s.Object)
	}
	for _, origin := range r.origins {
		if !o.omitSecrets || origin.GroupKind != manifest.Secret {
			measure(origin.Document(origin.Namespace))
		}
	}
	if largest > maxClientSideBytes {
		o.env.Warn("an object in the output is %d KiB, which is too large for client-side apply; "+
			"use kubectl apply --server-side", largest>>10)
	}
}

// encode returns the objects in a form that kubectl apply accepts: YAML documents, or one JSON value.
func (o *options) encode(objects []any) ([]byte, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	var out bytes.Buffer
	var err error
	if o.format == cli.JSON && len(objects) == 1 {
		err = o.format.Print(&out, objects[0])
	} else {
		err = cli.PrintObjects(&out, o.format, objects)
	}
	return bytes.TrimPrefix(out.Bytes(), []byte("---\n")), err
}

// writeSecrets writes the Secrets to --secrets-file, which only its owner may read. The file can also be a pipe, for
// example from a shell's process substitution.
func (o *options) writeSecrets(secrets []any) error {
	const ownerOnly = 0o600
	encoded, err := o.encode(secrets)
	if err != nil {
		return err
	}
	if existing, err := os.Stat(o.secretsFile); err == nil && existing.Mode().IsRegular() {
		if o.isStdout(existing) {
			return errors.New("--secrets-file is the file that standard output goes to: choose another")
		}
		if err := os.Chmod(o.secretsFile, ownerOnly); err != nil {
			return fmt.Errorf("--secrets-file: %w", err)
		}
	}
	if err := os.WriteFile(o.secretsFile, encoded, ownerOnly); err != nil {
		return fmt.Errorf("--secrets-file: %w", err)
	}
	return nil
}

// isStdout reports whether standard output is redirected to the given file.
func (o *options) isStdout(file os.FileInfo) bool {
	out, isFile := o.env.Out.(*os.File)
	if !isFile {
		return false
	}
	info, err := out.Stat()
	return err == nil && os.SameFile(info, file)
}
