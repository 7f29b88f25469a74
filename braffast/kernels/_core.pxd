# Declared here, the pointers are exported to other modules.
include "../include/braffast.pxd"
