case " $* " in
*" -c "*) exec nvcc -arch=sm_90 -x cu "$@" ;;
*) exec nvcc -arch=sm_90 "$@" ;;
esac
