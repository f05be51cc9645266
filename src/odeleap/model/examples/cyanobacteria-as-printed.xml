<?xml version="1.0" encoding="UTF-8"?>
<!-- Translated from cyanobacteria-as-printed.ant by `python -m odeleap.model.examples`. Edit that file, not this. -->
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" level="3" version="2" comp:required="true">
  <model metaid="cyanobacteria_as_printed" id="cyanobacteria_as_printed">
    <listOfParameters>
      <parameter id="A" value="0.5" constant="false"/>
      <parameter id="V_m" name="activation by blue light" value="0.5" constant="true"/>
      <parameter id="kappa_A" value="0.5" constant="true"/>
      <parameter id="gamma_A" value="0.5" constant="true"/>
      <parameter id="B" value="0.5" constant="false"/>
      <parameter id="V_B" name="activation by green light" value="0.5" constant="true"/>
      <parameter id="kappa_B" value="0.5" constant="true"/>
      <parameter id="gamma_B" value="0.5" constant="true"/>
      <parameter id="C_RNA" value="0.5" constant="false"/>
      <parameter id="tau_prc" value="0.5" constant="true"/>
      <parameter id="gamma_C_RNA" value="0.5" constant="true"/>
      <parameter id="C_p" value="0.5" constant="false"/>
      <parameter id="tau_lrc" value="0.5" constant="true"/>
      <parameter id="gamma_C_p" value="0.5" constant="true"/>
      <parameter id="Z_RNA" value="0.5" constant="false"/>
      <parameter id="gamma_Z_RNA" value="0.5" constant="true"/>
      <parameter id="Z_p" value="0.5" constant="false"/>
      <parameter id="tau_lrz" value="0.5" constant="true"/>
      <parameter id="gamma_Z_p" value="0.5" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <rateRule variable="A">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <divide/>
              <ci> V_m </ci>
              <apply>
                <plus/>
                <ci> kappa_A </ci>
                <cn type="integer"> 1 </cn>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> gamma_A </ci>
              <ci> A </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="B">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <divide/>
              <ci> V_B </ci>
              <apply>
                <plus/>
                <ci> kappa_B </ci>
                <cn type="integer"> 1 </cn>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> gamma_B </ci>
              <ci> B </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="C_RNA">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <divide/>
              <apply>
                <times/>
                <ci> tau_prc </ci>
                <ci> kappa_A </ci>
                <ci> A </ci>
              </apply>
              <apply>
                <plus/>
                <cn type="integer"> 1 </cn>
                <apply>
                  <times/>
                  <ci> kappa_A </ci>
                  <ci> A </ci>
                </apply>
                <apply>
                  <times/>
                  <ci> kappa_B </ci>
                  <ci> B </ci>
                </apply>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> gamma_C_RNA </ci>
              <ci> C_p </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="C_p">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> tau_lrc </ci>
              <ci> kappa_A </ci>
              <ci> C_RNA </ci>
            </apply>
            <apply>
              <times/>
              <ci> gamma_C_p </ci>
              <ci> C_p </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="Z_RNA">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <divide/>
              <apply>
                <times/>
                <ci> V_m </ci>
                <ci> C_p </ci>
              </apply>
              <apply>
                <plus/>
                <ci> kappa_A </ci>
                <ci> C_p </ci>
              </apply>
            </apply>
            <apply>
              <times/>
              <ci> gamma_Z_RNA </ci>
              <ci> Z_RNA </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="Z_p">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> tau_lrz </ci>
              <ci> Z_RNA </ci>
            </apply>
            <apply>
              <times/>
              <ci> gamma_Z_p </ci>
              <ci> Z_p </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
