package journal

import "github.com/macp-host/macp-host/host/internal/bus"

// Service is what the operator can do with journals.
type Service struct{ Bus *bus.Bus }
