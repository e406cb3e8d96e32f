/* Stands for the Accelerate framework. The kit's cc adds the system's BLAS. */
INPUT(libvDSP.a)
