project('blend', 'cpp', 'cuda',
        default_options: ['buildtype=release'])

executable('app', 'main.cpp', 'blend.cu', cuda_args: ['-arch=sm_90'])
