package wrap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	goyaml "go.yaml.in/yaml/v2"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// maxClientSideBytes is what fits in the annotation in which kubectl repeats an object, less some room for others.
const maxClientSideBytes = apivalidation.TotalAnnotationSizeLimitB - 1<<10

// print puts the origins before the workload, so that it never lacks one when they are applied in order.
func (o *options) print(p *parcel, w *v1alpha1.FederatedWorkload) error {
	var shown, apart []any
	var secrets []string
	for _, origin := range p.origins {
		document := origin.Document(p.namespace)
		if origin.GroupKind == manifest.Secret {
			secrets = append(secrets, origin.String())
		}
		if origin.GroupKind == manifest.Secret && (o.omitSecrets || o.secretsFile != "") {
			apart = append(apart, document)
		} else {
			shown = append(shown, document)
		}
	}
	output, err := o.encode(append(shown, w))
	if err == nil && o.secretsFile != "" && len(apart) > 0 {
		err = o.writeSecrets(apart)
	}
	if err == nil {
		_, err = o.env.Out.Write(output)
	}
	if err != nil {
		return err
	}

	switch names := text.List(secrets); {
	case len(secrets) == 0 && o.secretsFile != "":
		o.env.Note("the input has no Secret, so %s was not written", o.secretsFile)
	case len(secrets) == 0:
	case o.secretsFile != "":
		o.env.Note("%s holds %s; apply it to the host too", o.secretsFile, names)
	case o.omitSecrets:
		o.env.Note("the host needs %s in the workload's namespace, labelled %s=true", names, v1alpha1.LabelCopy)
	default:
		o.env.Note("the output holds the data of %s; for a file that goes to git, give --secrets-file or --omit-secrets", names)
	}
	return nil
}

// encode returns what kubectl applies: YAML documents, or else one JSON value.
func (o *options) encode(objects []any) ([]byte, error) {
	documents := make([]any, len(objects))
	for i, object := range objects {
		raw, err := json.Marshal(object)
		if err == nil {
			err = utiljson.Unmarshal(raw, &documents[i])
		}
		if err != nil {
			return nil, err
		}
		if len(raw) > maxClientSideBytes {
			o.env.Warn("an object of the output takes %d KiB, too much for the annotation of a plain kubectl apply; give that --server-side", len(raw)>>10)
		}
	}
	var out bytes.Buffer
	var err error
	switch {
	case o.format != cli.JSON:
		// Not by way of JSON text, in which a YAML parser refuses or folds some characters.
		encoder := goyaml.NewEncoder(&out)
		for _, document := range documents {
			err = cmp.Or(err, encoder.Encode(document))
		}
		err = cmp.Or(err, encoder.Close())
	case len(documents) == 1:
		err = o.format.Print(&out, documents[0])
	default:
		err = o.format.PrintObjects(&out, documents...)
	}
	return out.Bytes(), err
}

// writeSecrets also suits a pipe, as from a shell's process substitution.
func (o *options) writeSecrets(secrets []any) error {
	const private = 0o600
	encoded, err := o.encode(secrets)
	if err != nil {
		return err
	}
	if old, statErr := os.Stat(o.secretsFile); statErr == nil && old.Mode().IsRegular() {
		if out, isFile := o.env.Out.(*os.File); isFile {
			if info, err := out.Stat(); err == nil && os.SameFile(info, old) {
				return errors.New("--secrets-file is the file that standard output goes to: choose another")
			}
		}
		err = os.Chmod(o.secretsFile, private)
	}
	if err == nil {
		err = os.WriteFile(o.secretsFile, encoded, private)
	}
	if err != nil {
		return fmt.Errorf("--secrets-file: %w", err)
	}
	return nil
}
