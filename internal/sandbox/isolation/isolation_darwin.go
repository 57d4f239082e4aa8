package isolation

import "errors"

var errLinuxOnly = errors.New("only Linux has it")

func limitData(uint64) error { return errors.New("macOS does not apply it to mapped memory") }
func restrictAccess() error  { return errLinuxOnly }
func filterCalls() error     { return errLinuxOnly }
