# conda env create -f environment.yml, from the robolens folder
name: robolens
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - av>=17.1
  - bokeh>=3.9,<3.10
  - click>=8.2
  - diskcache>=5.6.3
  - filelock>=3.30
  - holoviews>=1.22
  - huggingface_hub>=1.2
  - numpy>=2.2
  - pandas>=2.2.3
  - panel>=1.9.4,<1.10
  - param>=2.3
  - pillow>=11.0
  - platformdirs>=4.3
  - pyarrow>=21.0
  - rich>=14.0
  - scipy>=1.15
  - jupyterlab>=4.4
  - pip
  - pip:
      - .
