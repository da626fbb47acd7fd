CXX      := sh $(CURDIR)/device-cxx.sh
CXXFLAGS := -O2 -Xcompiler -fPIC

app: main.o libdamp.so
	$(CXX) -o $@ main.o -L. -ldamp -Xlinker -rpath=$(CURDIR)

libdamp.so: damp.o
	$(CXX) -shared -o $@ $^
