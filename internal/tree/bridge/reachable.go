package bridge

import "github.com/tensorio/tensorio/internal/tree/walk"

// Reachable is walk.Reachable.
var Reachable = walk.Reachable
