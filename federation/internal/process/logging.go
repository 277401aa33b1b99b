package process

import (
	"errors"
	"flag"
	"strconv"

	_ "github.com/golang/glog" // registers its flags with the flag package
	"k8s.io/klog/v2"
)

// maxClientVerbosity keeps client-go from logging bodies, Secrets included, as it does from level 8.
const maxClientVerbosity = 7

// SetupLogging must be called before anything is logged.
func SetupLogging(verbosity int) error {
	// klog's flags have the same names as glog's, so they need a set of their own.
	clientFlags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(clientFlags)
	return errors.Join(
		flag.Set("logtostderr", "true"),
		flag.Set("v", strconv.Itoa(verbosity)),
		clientFlags.Set("v", strconv.Itoa(min(verbosity, maxClientVerbosity))),
	)
}
