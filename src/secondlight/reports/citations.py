"""What to cite for the data behind each kind of result."""

ULTRACOOL = (
    "The SpeX Prism Library and SPLAT: Burgasser & the SPLAT Development Team (2017), and the "
    "papers listed for each spectrum in ultracool_sources.csv",
    "SpeX: Rayner et al. (2003)",
    "Standards: Kirkpatrick et al. (2010) and Burgasser et al. (2006)",
    "Absolute magnitudes: Dupuy & Liu (2012); with parallaxes, the UltracoolSheet (Best et al.)",
    "Temperatures: Pecaut & Mamajek (2013); masses: Baraffe et al. (2003)",
)
GAIA = (
    "Gaia (ESA/Gaia/DPAC): Gaia Collaboration (2023)",
    "XP spectra: De Angeli et al. (2023) and Montegriffo et al. (2023), through GaiaXPy",
)
ATMOSPHERES = (
    "Hydrogen atmospheres: Tremblay et al. (2013), unless you gave another grid",
    "Helium atmospheres: the colours of Bergeron et al. (2011) and Bédard et al. (2020)",
    "BT-Settl atmospheres: Allard et al. (2012), corrected to the spectra of Kesseli et al. (2017)",
    "The dwarf sequence: Pecaut & Mamajek (2013)",
    "Extinction: Fitzpatrick (1999) and Indebetouw et al. (2005)",
)
MASSES = ("Cooling tracks: Bédard et al. (2020); helium cores: Althaus et al. (2013)",)
