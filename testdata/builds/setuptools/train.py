from ops import _native

print("status", _native.run())
